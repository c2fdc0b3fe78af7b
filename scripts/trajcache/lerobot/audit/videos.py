"""Findings from the scans of videos: every row is held against the frames of every camera."""

import collections
from dataclasses import dataclass
from typing import Any

import numpy as np

from trajcache.lerobot.audit.findings import Findings, sentence
from trajcache.lerobot.audit.layout import Layout, Run
from trajcache.lerobot.audit.loader import TOLERANCE, Mask, Served, Video
from trajcache.lerobot.audit.report import Finding, Severity
from trajcache.lerobot.audit.scans import Scan
from trajcache.lerobot.audit.spans import Claim, misplaced
from trajcache.lerobot.audit.tables import has_size
from trajcache.lerobot.info import INFO, RESTORE
from trajcache.lerobot.metadata import Episode, Metadata, Span
from trajcache.lerobot.ranges import Ranges, in_words, merged, where

_REPLACE = "Download the file again or encode it anew, or leave these episodes out."
_RESPAN = "Correct the episode's chunk_index, file_index and from_timestamp for this camera, or leave it out."
_MAX_FRAME = 2**53


@dataclass(frozen=True)
class _Use:
    """An episode's use of a video."""

    episode: Episode
    span: Span
    run: Run


def check_videos(metadata: Metadata, layout: Layout, videos: dict[str, Scan], findings: Findings) -> None:
    unused = set(videos)
    for camera in metadata.info.keys_of("video"):
        uses: dict[str, list[_Use]] = {}
        for episode in metadata.episodes:
            if span := episode.videos.get(camera):
                of_file = uses.setdefault(span.file, [])
                of_file += [_Use(episode, span, layout.homes[episode.index])] if episode.index in layout.homes else []
        unused -= set(uses)
        if uses and all(videos[file].get("failure") == "it is missing" for file in uses):
            message = f"It declares the camera {camera}, which has no videos, such as {next(iter(uses))}."
            fix = "Download them, or remove the camera from the features in info.json."
            place = _whole([use for of_file in uses.values() for use in of_file])
            findings.add("camera_missing", INFO, message, fix, cause=camera, **place).camera = camera
            continue
        sizes = {tuple(size) for file in uses for size in videos[file].get("sizes", ())}
        for file, of_file in uses.items():
            _FileCheck(metadata, camera, file, findings).run(videos[file], of_file, is_uniform=len(sizes) == 1)
    for file in sorted(unused):
        _FileCheck(metadata, None, file, findings).run(videos[file], [], is_uniform=True)


def _whole(uses: list[_Use]) -> dict[str, Any]:
    return {"episodes": [use.episode.index for use in uses], "rows": [use.run.rows[0] for use in uses]}


class _FileCheck:
    def __init__(self, metadata: Metadata, camera: str | None, file: str, findings: Findings) -> None:
        self._info, self._camera, self._file, self._findings = metadata.info, camera, file, findings
        self._feature = self._info.features.get(camera or "")

    def _add(self, code: str, message: str, fix: str, frames: Ranges, file: str | None = None, **place: Any) -> Finding:
        place.setdefault("cause", self._file)
        finding = self._findings.add(code, file or self._file, message, fix, **place)
        if finding.video in (None, self._file):
            finding.camera, finding.video = self._camera, self._file
            finding.frames += frames
        return finding

    def _frame(self, seconds: float) -> int:
        return round(min(max(seconds * self._info.fps, -_MAX_FRAME), _MAX_FRAME))

    def _claim(self, use: _Use) -> Claim:
        start, rows = self._frame(use.span.start + use.run.offset), use.run.stop - use.run.start
        is_consistent = self._frame(use.span.stop) - self._frame(use.span.start) == rows
        return Claim(use.episode.index, start, start + rows, is_consistent)

    def _frames_of(self, use: _Use) -> Ranges:
        claim = self._claim(use)
        return [[max(claim.start, 0), claim.stop]]

    def run(self, scan: Scan, uses: list[_Use], *, is_uniform: bool) -> None:
        if "failure" not in scan and not scan["times"]:
            scan = {"failure": "it holds no frames", "fix": RESTORE}
        if "failure" in scan:
            code = "video_missing" if scan["failure"] == "it is missing" else "video_unreadable"
            # Files that were never downloaded or pulled have one cause, however many they are.
            cause = scan["failure"] if code == "video_missing" or "lfs" in scan["fix"] else self._file
            self._add(code, sentence(scan["failure"]), scan["fix"], [], cause=cause, **_whole(uses))
            return
        video = Video(scan, by_pyav=self._info.shares_files and self._feature is not None and self._feature.is_depth)
        self._check_size(scan["sizes"], uses, is_uniform)
        # The rows of a table that cannot be read are unknown, and are bad already.
        placed = [use for use in self._well_placed(video, uses) if use.run.scan]
        failing = collections.defaultdict[str, list[tuple[_Use, Mask]]](list)
        for use in placed:
            served, is_asked = self._serve(video, use)
            for name, mask in vars(served).items():
                if (mask & is_asked).any():
                    failing[name].append((use, mask & is_asked))
        self._check_frames(video, scan, failing)
        if scan["codec"] == "hevc" and video.reorders and not video.by_pyav:
            message = (
                "It is HEVC with B-frames. Some builds of torchcodec then return a stale frame after a seek, so that "
                "sound rows fail, depending on the row read before."
            )
            fix = "If `trajcache lerobot-probe` fails, upgrade torchcodec and FFmpeg, or encode with bframes=0."
            self._add("hevc_reordered", message, fix, [], severity="warning", cause="all")

    def _serve(self, video: Video, use: _Use) -> tuple[Served, Mask]:
        asked = use.span.start + use.run.timestamps(self._info.fps)
        is_asked = np.isfinite(asked)
        return video.serve(np.clip(np.where(is_asked, asked, 0), -1e12, 1e12)), is_asked

    def _check_size(self, sizes: list[list[int]], uses: list[_Use], is_uniform: bool) -> None:
        if self._feature and (wrong := [size for size in sizes if not has_size(self._feature, *size)]):
            height, width = wrong[0]
            message = f"Its frames are {width}×{height}, and info.json has the shape {list(self._feature.shape)}."
            fix = "Correct the shape in info.json." if is_uniform else "Encode it anew: a batch needs one shape."
            severity: Severity = "warning" if is_uniform else "error"
            self._add("wrong_size", message, fix, [], severity=severity, cause=self._camera, **_whole(uses))

    def _well_placed(self, video: Video, uses: list[_Use]) -> list[_Use]:
        """Report the episodes that look in the wrong place, and return the others."""
        frames = max(self._frame(video.times[-1]) + 1, self._frame(video.declared_frames / video.rate))
        uses = [use for use in uses if self._starts_on_a_frame(video, use) and self._keeps_to_its_span(use, frames)]
        claims = [self._claim(use) for use in uses]
        blamed = misplaced(claims, frames) if self._info.shares_files else {}
        for use, claim in zip(uses, claims, strict=True):
            said = f"Episode {claim.episode} asks for frames {claim.start} to {claim.stop - 1} of {self._file}"
            listed_in = use.episode.listed_in
            if claim.episode in blamed:
                if claim.start < 0 or claim.stop > frames:
                    code, clash = "span_outside_video", f"which has {frames}. from_timestamp must restart in each file"
                else:
                    code, clash = "span_overlap", "and so is silently served frames that belong to another episode"
                clash += "" if blamed[claim.episode] is None else f" (see episode {blamed[claim.episode]})"
                self._add(code, f"{said}, {clash}.", _RESPAN, self._frames_of(use), listed_in, **_whole([use]))
            elif not claim.is_consistent and use.episode.length == claim.stop - claim.start:
                message = f"{said}, and its span is from {use.span.start:g} s to {use.span.stop:g} s."
                place: dict[str, Any] = {"severity": "warning", "episodes": [claim.episode], "cause": self._camera}
                self._add("span_length", message, "Check that its frames keep step with its rows.", [], **place)
        if not self._info.shares_files and claims and claims[0].stop < frames and claims[0].is_consistent:
            message = f"It has {frames} frames for {claims[0].stop} rows."
            place = {"severity": "warning", "episodes": [claims[0].episode], "cause": self._camera}
            fix = "Check that its frames keep step with its rows."
            self._add("unused_frames", message, fix, [[claims[0].stop, frames]], **place)
        return [use for use in uses if use.episode.index not in blamed]

    def _starts_on_a_frame(self, video: Video, use: _Use) -> bool:
        start = use.span.start
        is_off_grid = abs(start - self._frame(start) / self._info.fps) > TOLERANCE / 2
        if not is_off_grid or not use.run.scan or not self._serve(video, use)[0].is_off_time.any():
            return True
        message = f"Episode {use.episode.index} starts at {start:.6f} s of {self._file}, between two frames."
        fix = "Round from_timestamp to a multiple of 1 / fps, after checking which frame the episode starts at."
        self._add("span_off_grid", message, fix, self._frames_of(use), use.episode.listed_in, **_whole([use]))
        return False

    def _keeps_to_its_span(self, use: _Use, frames: int) -> bool:
        """Timestamps may start late, as in an episode whose first rows were trimmed, if the video has room for it."""
        offset, claim = use.run.offset, self._claim(use)
        stop = self._frame(use.span.stop) if self._info.shares_files else frames
        is_on_grid = abs(offset - self._frame(offset) / self._info.fps) <= TOLERANCE
        if offset == 0 or (offset > 0 and is_on_grid and claim.stop <= stop):
            return True
        message = (
            f"The timestamps of episode {claim.episode} start at {offset:.4f} s, not 0. So its rows are served the "
            "frames of other rows, or ask for frames that are not there."
        )
        fix = "Set timestamp to frame_index / fps."
        self._add("timestamp_offset", message, fix, self._frames_of(use), use.run.file, cause="all", **_whole([use]))
        return False

    def _place(self, failing: list[tuple[_Use, Mask]]) -> tuple[Ranges, dict[str, Any]]:
        frames = merged(pair for use, mask in failing for pair in where(mask, self._claim(use).start))
        rows = [pair for use, mask in failing for pair in where(mask, use.run.start)]
        return frames, {"episodes": [use.episode.index for use, _ in failing], "rows": rows}

    def _check_frames(self, video: Video, scan: Scan, failing: dict[str, list[tuple[_Use, Mask]]]) -> None:
        if failing["is_off_in_float32"]:
            frames, place = self._place(failing["is_off_in_float32"])
            message = (
                f"The file is sound, but lerobot 0.6.1 and earlier compare times in float32, and will fail on its "
                f"{in_words(frames, 'frame')}."
            )
            fix = "Use lerobot 0.7.1 or later, or pass tolerance_s=1e-3, or keep each video under 1,024 s."
            self._add("float32_tolerance", message, fix, frames, severity="warning", cause="all", **place)
        if failing["is_unreachable"]:
            frames, place = self._place(failing["is_unreachable"])
            message = f"A seek to its {in_words(frames, 'frame')} lands on the keyframe after: the GOP is open."
            fix = "Encode the videos with closed GOPs (for x265, open-gop=0), or as AV1 or H.264."
            fix += "" if scan["unreachable_by_pyav"] else ' Or train with video_backend="pyav", which reaches them.'
            self._add("video_open_gop", message, fix, frames, cause=self._camera, **place)
        frames, place = self._place([*failing["is_past_the_end"], *failing["is_off_time"], *failing["is_damaged"]])
        if frames:
            code, cause = self._diagnose(video, scan, is_off_time=bool(failing["is_off_time"]))
            message = f"{sentence(cause)} The loader cannot get {in_words(frames, 'frame')}."
            # A camera that was encoded at another rate is so in all its files.
            shared = (self._camera, cause) if code == "wrong_frame_times" else self._file
            self._add(code, message, _REPLACE, frames, cause=shared, **place)
        elif video.is_damaged.any() and scan["errors"]:
            frames = where(video.is_damaged)
            message = f"Its {in_words(frames, 'frame')} cannot be decoded ({scan['errors'][0]})."
            self._add("video_damaged", message, _REPLACE, frames, severity="warning" if self._camera else "error")

    def _diagnose(self, video: Video, scan: Scan, *, is_off_time: bool) -> tuple[str, str]:
        """A file has one finding, under its likeliest cause."""
        present, fps = len(video.times), self._info.fps
        if present < video.declared_frames and not is_off_time:
            return "video_cut_short", f"the file ends after {present} of its {video.declared_frames} frames"
        if len(video.gaps):
            return "frames_dropped", f"frames are missing after {video.times[video.gaps[0]]:.3f} s"
        if scan["errors"] or (video.is_damaged.any() and not is_off_time):
            cause = scan["errors"][0] if scan["errors"] else "the decoder skips a frame"
            return "video_damaged", f"it is damaged ({cause}), which spoils the frames up to the next keyframe"
        if not is_off_time:
            return "frames_missing", f"it has {present} frames, too few for its rows. Any may be the ones it lacks"
        if abs(video.rate - fps) > 1e-6:
            return "wrong_frame_times", f"it runs at {video.rate:g} frames a second, and info.json says {fps:g}"
        if abs(video.times[0]) > TOLERANCE:
            return "wrong_frame_times", f"its first frame is at {video.times[0]:.4f} s, not 0"
        return "wrong_frame_times", "its frames are not within 0.1 ms of their rows' times"
