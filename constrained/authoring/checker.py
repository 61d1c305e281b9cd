"""Checks drafts as one types, in two steps: the findings at once, and then the examples.

Each rule that has examples must be compiled, which in a large grammar takes longer than a pause in typing.
"""

from dataclasses import replace
from pathlib import Path

from constrained.authoring.diagnostics import Diagnosis, Outcome, at_top, diagnose, outcome_of_examples
from constrained.authoring.drafts import Draft
from constrained.authoring.worker import JobFailed, Worker


class Checker:
    def __init__(self) -> None:
        self._findings, self._examples = Worker(), Worker(is_urgent=False)
        self._outcomes: dict[Path, Outcome] = {}

    async def diagnose(self, draft: Draft) -> Diagnosis:
        """Each example keeps the verdict of its last run, so that its mark does not flicker."""
        try:
            diagnosis: Diagnosis = await self._findings.call(draft.run, diagnose)
        except JobFailed as error:
            return Diagnosis([at_top(str(error))])
        last = self._outcomes.get(draft.path)
        failures = {each.claim: each.failure for each in last.examples} if last else {}
        diagnosis.examples = [replace(each, failure=failures.get(each.claim)) for each in diagnosis.examples]
        return diagnosis

    async def run_examples(self, draft: Draft) -> Outcome:
        """For a draft that compiles."""
        outcome: Outcome
        try:
            outcome = await self._examples.call(draft.run, outcome_of_examples)
        except JobFailed as error:
            examples = (await self.diagnose(draft)).examples
            reason = f"the examples can't be run: {error}"
            outcome = Outcome([replace(each, failure=reason) for each in examples], [])
        self._outcomes[draft.path] = outcome
        return outcome

    def close(self) -> None:
        self._findings.close()
        self._examples.close()
