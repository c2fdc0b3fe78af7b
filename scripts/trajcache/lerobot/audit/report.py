"""The audit as its JSON file holds it, and its summary."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from trajcache.errors import TrajcacheError
from trajcache.lerobot.ranges import Ranges, size

Severity = Literal["error", "warning"]

_FINDINGS_IN_A_SUMMARY = 10


@dataclass
class Finding:
    code: str
    severity: Severity
    #: Relative to the dataset. The first, if one cause shows in several.
    file: str
    #: None unless it is about exactly one.
    episode: int | None
    message: str
    fix: str
    episodes: list[int] = field(default_factory=list)
    #: Its share of `bad_rows`.
    rows: Ranges = field(default_factory=list)
    camera: str | None = None
    #: The video that holds `frames`: frame n is at n / fps seconds.
    video: str | None = None
    frames: Ranges = field(default_factory=list)


@dataclass(frozen=True)
class Audit:
    #: No finding is an error.
    ok: bool
    dataset: dict[str, Any]
    findings: list[Finding]
    bad_rows: Ranges
    healthy_episodes: list[int]

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=1) + "\n"

    def summary(self) -> str:
        errors = sum(finding.severity == "error" for finding in self.findings)
        counts = {"error": errors, "warning": len(self.findings) - errors}
        verdict = ", ".join(f"{count or 'no'} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        lines = [
            f"{self.dataset['path']}: {verdict}. {size(self.bad_rows)} of {self.dataset['rows']} rows are bad, and "
            f"{len(self.healthy_episodes)} of {self.dataset['episodes']} episodes are healthy."
        ]
        for finding in self.findings[:_FINDINGS_IN_A_SUMMARY]:
            lines += [f"  {finding.severity} {finding.code}: {finding.file}", f"    {finding.message}"]
            lines.append(f"    Fix: {finding.fix}")
        if rest := self.findings[_FINDINGS_IN_A_SUMMARY:]:
            lines.append(f"  The audit's file has {len(rest)} more.")
        if self.ok and self.dataset["videos"]:
            lines.append(
                "  Every frame decodes. If training still fails on a video, suspect the set-up, such as a decoder "
                "shared by forked workers: run `trajcache lerobot-probe` with --workers 2."
            )
        # A dataset's own text must not steer the terminal.
        return "\n".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)


def read_audit(path: str | Path) -> Audit:
    try:
        fields = json.loads(Path(path).read_bytes())
        return Audit(**{**fields, "findings": [Finding(**finding) for finding in fields["findings"]]})
    except (OSError, ValueError, TypeError, KeyError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not an audit"
        raise TrajcacheError(f"{path}: {cause}. Give a file that `trajcache lerobot-audit` wrote.") from None
