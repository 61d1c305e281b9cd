"""vLLM's own admission, scheduler and structured-output manager, around a stand-in for its model runner."""

import numpy as np
import torch
from support.hosts import tokenizer_folder
from vllm.config import (
    CacheConfig,
    DeviceConfig,
    ModelConfig,
    SchedulerConfig,
    SpeculativeConfig,
    StructuredOutputsConfig,
    VllmConfig,
)
from vllm.model_executor.models.registry import ModelRegistry
from vllm.sampling_params import SamplingParams
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.engine.input_processor import InputProcessor
from vllm.v1.kv_cache_interface import KVCacheConfig
from vllm.v1.outputs import DraftTokenIds, ModelRunnerOutput
from vllm.v1.request import Request
from vllm.v1.serial_utils import MsgpackDecoder, MsgpackEncoder
from vllm.v1.structured_output import StructuredOutputManager

CONTEXT = 256


class _NoModel(torch.nn.Module):
    """What vLLM looks for in a model's class. Its own classes import GPU kernels."""

    def __init__(self, vllm_config, prefix=""): ...
    def embed_input_ids(self, input_ids): ...
    def forward(self, input_ids, positions): ...
    def compute_logits(self, hidden_states): ...


ModelRegistry.register_model("LlamaForCausalLM", _NoModel)


class Engine:
    def __init__(self, drafts=0, **options):
        self.model_config = ModelConfig(tokenizer_folder(), max_model_len=CONTEXT, enforce_eager=True)
        config = VllmConfig(
            model_config=self.model_config,
            device_config=DeviceConfig("cpu"),
            cache_config=CacheConfig(block_size=16, enable_prefix_caching=False),
            scheduler_config=SchedulerConfig(
                max_model_len=CONTEXT, is_encoder_decoder=False, max_num_seqs=8, async_scheduling=False
            ),
            speculative_config=SpeculativeConfig(method="ngram", num_speculative_tokens=drafts)
            if drafts
            else None,
            structured_outputs_config=StructuredOutputsConfig(**options),
        )
        config.cache_config.num_gpu_blocks = 99
        self.inputs, self.manager = InputProcessor(config), StructuredOutputManager(config)
        self.scheduler = Scheduler(config, KVCacheConfig(99, [], []), self.manager, 16)
        self.drafts, self.models, self.results = drafts, {}, {}

    def get_tokenizer(self):
        return self.inputs.tokenizer

    def add(self, params, model, prompt="Hi"):
        """Admit a request, and send it to the engine. `results` will hold its last output."""
        name, prompt = (
            str(len(self.models)),
            {"type": "token", "prompt_token_ids": self.get_tokenizer().encode(prompt)},
        )
        sent = self.inputs.process_inputs(name, prompt, params, ("generate",))
        sent.sampling_params = MsgpackDecoder(SamplingParams).decode(
            MsgpackEncoder().encode(sent.sampling_params)
        )
        request = Request.from_engine_core_request(sent, None)
        self.manager.grammar_init(request)
        self.scheduler.add_request(request)
        self.models[name] = model
        return request

    def run(self):
        while self.scheduler.has_requests():
            self.step()

    def step(self):
        scheduled = self.scheduler.schedule()
        masks, names = self.scheduler.get_grammar_bitmask(scheduled), list(scheduled.num_scheduled_tokens)
        drawn = [
            self._draw(name, masks, scheduled.scheduled_spec_decode_tokens.get(name, [])) for name in names
        ]
        output = ModelRunnerOutput(names, drawn)
        for outputs in self.scheduler.update_from_output(scheduled, output).values():
            self.results |= {each.request_id: each for each in outputs.outputs}
        running = self.scheduler.running
        if self.drafts and running:
            drafts = [
                self.models[each.request_id].draft(each.output_token_ids, self.drafts) for each in running
            ]
            self.scheduler.update_draft_token_ids(
                DraftTokenIds([each.request_id for each in running], drafts)
            )

    def _draw(self, name, masks, draft):
        """A token for each row, until one differs from the draft."""
        if masks and name in masks.structured_output_request_ids:
            rows = masks.grammar_bitmask[
                masks.structured_output_request_ids.index(name) * (1 + self.drafts) :
            ]
        else:
            rows = np.full((1 + self.drafts, self.model_config.get_vocab_size() // 32), -1, np.int32)
        output, drawn = self.scheduler.requests[name].output_token_ids, []
        for row, guess in zip(rows, [*draft, None], strict=False):
            drawn.append(self.models[name].next_token([*output, *drawn], row))
            if drawn[-1] != guess:
                break
        return drawn
