"""One vocabulary for many formats, threads and processes. The judge is a fresh vocabulary on one thread."""

import itertools
import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.texts import build

from constrained import FormatterBuilder, LimitError, Limits, Vocabulary
from constrained.formatter import fill_bitmasks

TOKENS = [bytes([byte]) for byte in range(256)] + [
    bytes(letters) for length in (2, 3) for letters in itertools.product(b'ab1":,{} ', repeat=length)
]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def fresh_vocabulary(size=None):
    return Vocabulary(TOKENS, eos_token_ids=[len(TOKENS)], size=size)


def builder_for(number):
    schema = {
        "type": "object",
        "properties": {
            f"a{number}": {"type": "string", "pattern": f"^[ab]{{{number % 7}}}", "maxLength": 9 + number},
            "b": {"type": "array", "items": {"type": "integer", "maximum": number}, "uniqueItems": True},
        },
        "required": [f"a{number}"],
        "minProperties": number % 4,
    }
    builder = FormatterBuilder()
    builder.append_str(f"{builder.json(schema, whitespace='compact', key_order='any')}")
    return builder


def formatter_for(number, vocabulary, limits=None):
    return builder_for(number).build(vocabulary, limits=limits, max_tokens=40 if number % 3 == 2 else None)


def rows_for(count, vocabulary):
    return np.empty((count, (vocabulary.size + 31) // 32), np.int32)


def walk(formatter, seed):
    """The masks along a random output, filled with and without the GIL in turn."""
    rng, rows = random.Random(seed), rows_for(1, formatter.vocabulary)
    for step in range(30):
        fill_bitmasks([formatter], rows) if step % 3 else formatter.fill_bitmask(rows[0])
        yield rows.tobytes()
        options = np.flatnonzero(np.unpackbits(rows.view(np.uint8), bitorder="little"))
        formatter.accept_token(options[rng.randrange(len(options))])


def masks_of(number, vocabulary, seed=0, limits=None):
    return list(walk(formatter_for(number, vocabulary, limits), seed))


def test_the_cache_stays_within_its_budget():
    vocabulary, limits, sizes = fresh_vocabulary(), Limits(cache_bytes=1 << 19), []
    for number in range(400):
        formatter = builder_for(number).build(vocabulary, limits=limits)
        sizes.append(vocabulary._cache.size_in_bytes)
        list(walk(formatter, 0))
    assert sum(after < before for before, after in itertools.pairwise(sizes)) >= 2
    assert max(sizes) <= limits.cache_bytes


def test_quoted_texts_count_towards_the_format_s_memory():
    source = random.Random(0).randbytes(100_000).hex()
    with pytest.raises(LimitError, match="engine_bytes"):
        build(lambda f: f.substr(source), limits=Limits(engine_bytes=1 << 20)).accept_bytes(b"ab")
    build(lambda f: f.substr(source), limits=Limits(engine_bytes=4 << 20)).accept_bytes(b"ab")


def test_formatters_stay_right_through_evictions():
    vocabulary, evicting = fresh_vocabulary(), Limits(cache_bytes=1)
    walks = [walk(formatter_for(number, vocabulary), 0) for number in range(6)]
    found = []
    for masks in zip(*walks, strict=True):
        found.append(masks)
        formatter_for(len(found), vocabulary, evicting)
    assert found == list(zip(*(masks_of(number, fresh_vocabulary()) for number in range(6)), strict=True))


@pytest.fixture
def restless_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize(
    "limits",
    [None, Limits(cache_bytes=1 << 17), Limits(engine_bytes=1 << 20)],
    ids=["kept", "evicted", "collected"],
)
def test_eight_threads_get_the_masks_of_one(limits, restless_threads):
    def serve(vocabulary, pristine, seed):
        clones = [list(walk(formatter.clone(), seed)) for formatter in pristine]
        return clones + [masks_of(number, vocabulary, seed, limits) for number in range(6, 9)]

    def server(each):
        vocabulary = fresh_vocabulary()
        pristine = [formatter_for(number, vocabulary, limits) for number in range(6)]
        return list(each(lambda thread: serve(vocabulary, pristine, thread // 2), range(8)))

    with ThreadPoolExecutor(8) as pool:
        assert server(pool.map) == server(map)


def large_batch(limits=None):
    """Wide enough for the rows to be shared among threads, with no mask known yet."""
    vocabulary, formatters = fresh_vocabulary(size=1 << 19), []
    for number in range(96):
        formatters.append(build(lambda f, n=number: f.regex(f"[ab1]{{{n}}}.*"), vocabulary, limits=limits))
    return formatters, rows_for(len(formatters), vocabulary)


def fill_on_a_new_thread(formatters, rows):
    """A thread's first large batch is always shared; later ones only if that paid."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(fill_bitmasks, formatters, rows).result()


def test_a_large_batch_has_each_formatters_own_mask():
    formatters, rows = large_batch()
    fill_on_a_new_thread([None, *formatters[1:]], rows)
    formatters, expected = large_batch()
    for formatter, row in zip(formatters, expected, strict=True):
        formatter.fill_bitmask(row)
    expected[0] = -1
    assert np.array_equal(rows, expected)


def test_an_error_in_a_large_batch_reaches_the_caller():
    formatters, rows = large_batch(Limits(engine_work=300))
    with pytest.raises(LimitError):
        fill_on_a_new_thread(formatters, rows)


def test_a_pickled_builder_and_vocabulary_give_the_same_masks():
    vocabulary, limits = fresh_vocabulary(), Limits(nesting=20)
    expected = masks_of(1, vocabulary)
    builder, vocabulary, limits = pickle.loads(pickle.dumps((builder_for(1), vocabulary, limits)))
    assert list(walk(builder.build(vocabulary, limits=limits), 0)) == expected


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_while_another_thread_fills_masks():
    vocabulary = fresh_vocabulary()
    expected, inherited = masks_of(1, fresh_vocabulary()), formatter_for(1, vocabulary)
    # Its first mask holds the cache's lock for long, to find that nothing can follow an a.
    slow = build(lambda f: f.regex("x|(?=[ab]*a[ab]{13}$)[ab]*b[ab]{13}"), vocabulary)

    def child():
        os._exit(not list(walk(inherited, 0)) == masks_of(1, vocabulary) == expected)

    with ThreadPoolExecutor(1) as pool:
        filling = pool.submit(fill_bitmasks, [slow], rows_for(1, vocabulary))
        time.sleep(0.01)
        (process := multiprocessing.get_context("fork").Process(target=child)).start()
        process.join(30)
        process.kill()
        filling.result()
    assert process.exitcode == 0


INTERRUPTED = """
import signal, sys
from constrained import FormatterBuilder, Limits, Vocabulary

def build(make_part, **options):
    builder = FormatterBuilder()
    builder.append_str(f"{make_part(builder)}")
    return builder.build(vocabulary, **options)

vocabulary = Vocabulary([b"a", b"b"])
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    print(flush=True)
    build(lambda f: f.regex("(?=[ab]*a[ab]{40}$)[ab]*b[ab]{40}"), limits=Limits(engine_work=200_000_000))
except KeyboardInterrupt as interrupt:
    assert interrupt.__context__ is None, "the work ran on to its limit"
    print(build(lambda f: f.regex("b+")).get_allowed_tokens_since_last_computation())
"""


@posix_only
def test_ctrl_c_interrupts_the_native_core():
    with subprocess.Popen([sys.executable, "-c", INTERRUPTED], stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.stdout.read() == "[1]\n"
