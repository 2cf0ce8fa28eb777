"""The prompt templates, which a study copies when it is frozen."""

import difflib
import shutil
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Self

from jinja2 import DictLoader, StrictUndefined, TemplateError, TemplateSyntaxError, meta
from jinja2.sandbox import SandboxedEnvironment

from inforsi.pipeline.config.directories import (
    BUNDLED_CONF_DIRECTORY,
    PROMPTS_DIRECTORY_NAME,
    USER_CONF_DIRECTORY,
    find_user_conf_directory,
)
from inforsi.pipeline.core.errors import Stopped


@dataclass(frozen=True)
class Prompts:
    """A frozen template outlives an upgrade, so a template variable must never be removed."""

    sources: dict[str, str]

    @classmethod
    def load_current(cls) -> Self:
        """Load the bundled prompts, each overridden by the user's file of the same name."""
        user_directory = find_user_conf_directory()
        return cls(
            _read_templates(BUNDLED_CONF_DIRECTORY)
            | (_read_templates(user_directory) if user_directory else {})
        )

    @classmethod
    def load_frozen(cls, directory: Path) -> Self:
        return cls(_read_templates(directory))

    def compute_hashes(self) -> dict[str, str]:
        return {name: sha256(text.encode()).hexdigest() for name, text in self.sources.items()}

    def write_frozen(self, directory: Path) -> dict[str, str]:
        self._check_user_templates()
        shutil.rmtree(directory / PROMPTS_DIRECTORY_NAME, ignore_errors=True)
        (directory / PROMPTS_DIRECTORY_NAME).mkdir()
        for name, text in self.sources.items():
            (directory / PROMPTS_DIRECTORY_NAME / name).write_text(text, encoding="utf-8")
        return self.compute_hashes()

    def _check_user_templates(self) -> None:
        """Raise on a misnamed or invalid user template, before any model request is sent."""
        paths = (
            sorted((USER_CONF_DIRECTORY / PROMPTS_DIRECTORY_NAME).glob("[!.]*"))
            if find_user_conf_directory()
            else []
        )
        used_names = {*_read_templates(BUNDLED_CONF_DIRECTORY)} if paths else set()
        for path in (path for path in paths if path.name in self.sources):
            try:
                tree = self._environment.parse(self.sources[path.name])
            except TemplateSyntaxError as error:
                raise Stopped(f"{path}, line {error.lineno}: {error.message}") from None
            for name in filter(None, meta.find_referenced_templates(tree)):
                if name not in self.sources:
                    raise Stopped(f"{path} includes {name}, and there is no such prompt.")
                used_names.add(name)
        for path in paths:
            if path.is_file() and path.name not in used_names:
                close_matches = difflib.get_close_matches(path.name.lower(), used_names, 1)
                hint = (
                    f"Did you mean {close_matches[0]}?"
                    if close_matches
                    else "Move it out of that directory."
                )
                raise Stopped(f"{path} neither replaces a prompt nor is included by one. {hint}")

    @cached_property
    def _environment(self) -> SandboxedEnvironment:
        return SandboxedEnvironment(
            loader=DictLoader(self.sources),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )

    def render(self, name: str, **variables: object) -> str:
        try:
            return self._environment.get_template(f"{name}.md").render(variables).strip()
        except TemplateError as error:
            raise Stopped(
                f"The prompt {name}.md cannot be rendered: {type(error).__name__}: {error}. "
                "Fix it and rerun with dev_entry=true."
            ) from None


def _read_templates(directory: Path) -> dict[str, str]:
    sources = {}
    for path in sorted((directory / PROMPTS_DIRECTORY_NAME).glob("[!.]*.md")):
        try:
            sources[path.name] = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise Stopped(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return sources
