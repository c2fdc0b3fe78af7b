"""Put each known fault into a copy of a healthy dataset, and show what the audit finds.

    python benchmarks/lerobot_faults.py SAMPLES/lerobot/g1_v30 SAMPLES/lerobot/g1_v21
    python benchmarks/lerobot_faults.py SAMPLES/lerobot/g1_v30 --real-loader

A fault counts as found if it gives one error, of its own code, and no bad row outside what was damaged. With
--real-loader, lerobot also reads every row of each copy, in order and shuffled, and then the healthy episodes. That
takes some minutes.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from trajcache.lerobot.audit.build import audit_dataset

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.lerobot_faults import FAULTS, faults_for, rows_in
from support.lerobot_judge import judge, v2_packages


def show(source: Path, folder: Path, real_loader: bool) -> bool:
    healthy = audit_dataset(source, cache_dir=folder)
    print(healthy.summary().splitlines()[0])
    version, cases, found = healthy.dataset["version"], {}, {}
    for name in faults_for(version):
        damaged = FAULTS[name].copy(source, folder / name)
        audit = audit_dataset(folder / name, cache_dir=folder)
        errors = [finding.code for finding in audit.findings if finding.severity == "error"]
        cases[name] = source, folder / name, audit
        found[name] = errors == [FAULTS[name].code] and set() < rows_in(audit.bad_rows) <= damaged
    verdicts = judge(cases, [] if version == "v3.0" else [v2_packages()]) if real_loader else {}
    for name, (*_, audit) in cases.items():
        line = f"{', '.join(finding.code for finding in audit.findings):20} {len(rows_in(audit.bad_rows)):5} bad rows"
        if verdict := verdicts.get(name):
            found[name] &= not verdict.missed and verdict.reads_healthy_episodes
            seen = f"fails on {len(verdict.failing)}, serves {len(verdict.wrong)} wrongly"
            line += f"; lerobot {seen if verdict.opens else 'does not open it'}; {len(verdict.missed)} missed"
        print(f"  {'found ' if found[name] else 'MISSED'} {name:26} {line}")
    print(f"  {sum(found.values())} of {len(found)} found")
    return healthy.ok and all(found.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("datasets", type=Path, nargs="+", help="each with four episodes and one camera")
    parser.add_argument("--real-loader", action="store_true")
    options = parser.parse_args()
    passed = []
    for source in options.datasets:
        with tempfile.TemporaryDirectory() as folder:
            passed.append(show(source.resolve(), Path(folder), options.real_loader))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
