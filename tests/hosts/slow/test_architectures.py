"""Every architecture of transformers that can be built tiny gives the logits of a plain forward pass."""

import pytest
import transformers
from support.architectures import LOADERS, assert_exact, plain_logits, tiny_model

from constrained.integrations.transformers_model import TransformersModel

# Their caches, or their plain passes, are broken in that release.
REFUSED = {"5.0.0": {"fsmt", "xlstm"}}.get(transformers.__version__, set())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("kind", "name"), [(k, n) for k, (_, names) in LOADERS.items() for n in names])
def test_it_is_exact_or_refused(kind, name):
    try:
        network = tiny_model(kind, name)
        plain_logits(network, [11, 12, 13], [14])
    except Exception as error:
        pytest.skip(f"no tiny model runs on tokens alone: {error!r:.80}")
    tokenizer = transformers.ByT5Tokenizer(extra_ids=0)
    if name in REFUSED:
        with pytest.raises(TypeError, match="can't be used"):
            TransformersModel(network, tokenizer)
    else:
        assert_exact(TransformersModel(network, tokenizer))
