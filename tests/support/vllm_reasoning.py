"""vLLM's parser for reasoning between two tags, as "smol". SmolLM2 has no such tags, so two others serve."""

from vllm.reasoning import ReasoningParserManager
from vllm.reasoning.basic_parsers import BaseThinkingReasoningParser

THINK_END = "<issue_closed>"


@ReasoningParserManager.register_module("smol")
class SmolReasoningParser(BaseThinkingReasoningParser):
    start_token = "<issue_start>"
    end_token = THINK_END


@ReasoningParserManager.register_module("sentence")
class SentenceReasoningParser(SmolReasoningParser):
    """For the real model, which never writes those tags: its first sentence is its reasoning."""

    end_token = "."
