"""Follows a page of the manual: writes the files that it shows, runs its commands, and compares their output.

- A block whose first line is `# PATH` is a file. A YAML file that exists gains the block's keys.
- Each line of an `sh` block is a command. In a `console` block it starts with `$ `, and its output follows.
- A command must exit 0, unless its comment ends in `exits N`.
- In an output, the line `…` stands for any lines. Commits and times of day may differ.
"""

import re
import subprocess
from dataclasses import dataclass

import yaml

from tests.support.project import ROOT

_VARYING = (r"\b[0-9a-f]{12}\b", r"\d{4}-\d\d-\d\d( \d\d:\d\d)?", r"\[\d:\d\d:\d\d\]")


@dataclass
class File:
    path: str
    text: str

    @property
    def line(self):
        return f"# {self.path}"


@dataclass
class Command:
    line: str
    shown: str | None = None


def steps_of(text):
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text):
        if language == "sh":
            yield from map(Command, block.replace("\\\n", "").splitlines())
        elif language == "console":
            for line, shown in re.findall(r"(?ms)^\$ (.*?)\n(.*?)(?=^\$ |\Z)", block):
                yield Command(line, shown)
        elif named := re.match(r"# (\S+)\n", block):
            yield File(named[1], block[named.end() :])


def is_shown_in(shown, printed):
    lines = (r"(?:.*\n)*?" if line == "…" else re.escape(line) + "\n" for line in _steady(shown).splitlines())
    return bool(re.fullmatch("".join(lines), _steady(printed)))


def _steady(text):
    """Returns the text without what differs from run to run, which can also move the columns of a table."""
    for pattern in _VARYING:
        text = re.sub(pattern, "*", text)
    return "".join(" ".join(line.split()) + "\n" for line in text.splitlines() if line.strip())


def _merged(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


class Guide:
    def __init__(self, page, project, after_each=lambda: None):
        self.page, self.printed = page, []
        self._project, self._after_each = project, after_each
        self._steps = list(steps_of((ROOT / page).read_text()))

    def follow(self, until=None, *, folder="."):
        """Takes the steps up to the next one whose line holds `until`, or all of them."""
        for step in self._take(until):
            if isinstance(step, File):
                self._write(step)
            else:
                self._run(step, folder)

    def skip(self, until=None):
        """Leaves steps out. The caller says which test runs them."""
        self._take(until)

    def check(self):
        assert self._steps == [], f"Nothing ran these steps of {self.page}."
        wrong = [
            f"$ {command.line}\n{printed}"
            for command, printed in self.printed
            if command.shown is not None and not is_shown_in(command.shown, printed)
        ]
        assert not wrong, f"{self.page} does not show what these commands print:\n\n" + "\n".join(wrong)

    def _take(self, until):
        count = len(self._steps)
        if until:
            count = next(index for index, step in enumerate(self._steps) if index and until in step.line)
        taken, self._steps = self._steps[:count], self._steps[count:]
        return taken

    def _write(self, file):
        text = file.text
        if file.path.endswith(".yaml") and (self._project.path / file.path).exists():
            both = _merged(yaml.safe_load((self._project.path / file.path).read_text()), yaml.safe_load(text))
            text = yaml.safe_dump(both, sort_keys=False)
        self._project.write(file.path, text)

    def _run(self, command, folder):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-ec", command.line],
            cwd=self._project.path / folder,
            env=self._project.env | {"PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        self.printed.append((command, done.stdout))
        expected = re.search(r"#.*exits (\d)$", command.line)
        assert done.returncode == (int(expected[1]) if expected else 0), f"$ {command.line}\n{done.stdout}"
        self._after_each()
