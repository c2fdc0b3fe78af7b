"""Gathers what the checks find, so that one cause is one finding."""

from collections.abc import Hashable, Iterable, Sequence

from trajcache.lerobot.audit.report import Finding, Severity
from trajcache.lerobot.info import INFO, DamagedFileError
from trajcache.lerobot.ranges import in_words, merged


def sentence(cause: str) -> str:
    is_a_key = "_" in cause.partition(" ")[0]
    return f"{cause[0] if is_a_key else cause[0].upper()}{cause[1:]}."


class Findings:
    def __init__(self) -> None:
        self._by_cause: dict[Hashable, tuple[Finding, set[str]]] = {}
        #: Whether the loader fails to open the dataset, whichever episodes it is given.
        self.is_blocked = False
        #: False if the cause of a finding may be the machine's, so that the next run has to look again.
        self.will_last = True

    def add(
        self,
        code: str,
        file: str,
        message: str,
        fix: str,
        *,
        severity: Severity = "error",
        episodes: Iterable[int] = (),
        rows: Iterable[Sequence[int]] = (),
        cause: Hashable = None,
        blocks: bool = False,
    ) -> Finding:
        """Findings of one code and `cause` (by default, the file) become one, in the words of the first."""
        if blocks:
            self.is_blocked = True
            message += " Until this is mended the loader cannot be used, whichever episodes it is given."
        new = Finding(code, severity, file, None, message, fix), set[str]()
        finding, files = self._by_cause.setdefault((code, severity, cause or file), new)
        files.add(file)
        finding.episodes.extend(episodes)
        if severity == "error":
            finding.rows.extend(map(list, rows))
        return finding

    def add_damage(self, error: DamagedFileError) -> None:
        self.will_last &= not error.is_passing
        # info.json can be wrong in unrelated ways. Another file that is wrong in many places has one cause.
        cause = error.cause if error.file == INFO else error.file
        self.add("metadata_unreadable", error.file, sentence(error.cause), error.fix, cause=cause, blocks=True)

    def finish(self) -> list[Finding]:
        """Errors first."""
        for finding, files in self._by_cause.values():
            finding.episodes = sorted(set(finding.episodes))
            finding.episode = finding.episodes[0] if len(finding.episodes) == 1 else None
            finding.rows, finding.frames = merged(finding.rows), merged(finding.frames)
            if others := len(files) - 1:
                finding.message += f" The same goes for {others} more file{'s' * (others > 1)}."
            places = [in_words(merged([index, index + 1] for index in finding.episodes), "episode")]
            if finding.episodes:
                places += [in_words(finding.rows, "row")] if finding.rows else []
                finding.message += f" It affects {'; '.join(places)}."
        findings = (finding for finding, _ in self._by_cause.values())
        return sorted(findings, key=lambda finding: finding.severity != "error")
