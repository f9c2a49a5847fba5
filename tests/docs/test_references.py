"""What the manual names must exist: commands, options, keys, files and headings."""

import ast
import re
import tomllib
from functools import cache
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
import typer
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from actor.settings import Settings
from artifacts.schemas import json_schema
from crucible import cli as crucible_cli
from crucible.campaign.config import Config
from jev_eval import cli as jev_cli
from jev_eval.end_to_end.config import EndToEndStudy as EndToEnd
from jev_eval.panel.config import PanelStudy as Panel
from tests.docs.manual import PAGES, PLACES, ROOT, blocks, commands, inline, tokens

LANGUAGES = {"sh", "python", "toml", "json", "jsonl", "csv", "yaml", "sql", "text"}
PROGRAMS = {"crucible": crucible_cli.app, "jev-eval": jev_cli.app, "jev_eval": jev_cli.app}
every_page = pytest.mark.parametrize("page", PAGES)


@cache
def program(name):
    return typer.main.get_command(PROGRAMS[name])


def resolved(words):
    """The command of ours that these words start, and the words that are left for it."""
    while words and (re.match(r"\w+=", words[0]) or words[0] in ("python", "python3", "-m")):
        words = words[1:]
    if not words or words[0] not in PROGRAMS:
        return None, words
    command, words = program(words[0]), words[1:]
    while words and words[0] in getattr(command, "commands", ()):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def misuse(words, whole=True):
    """Prose may leave out arguments, so there only the names are checked."""
    command, rest = resolved(words)
    if command is None or "--help" in rest:
        return None
    if hasattr(command, "commands"):
        return f"no command {rest[0]}" if rest and re.fullmatch(r"[a-z-]+", rest[0]) else None
    if not whole:
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        return next((f"no option {w}" for w in rest if re.match(r"--?[a-z]", w) and w not in known), None)
    try:
        command.make_context(command.name, rest)
    except typer.TyperException as error:
        return error.format_message()
    return None


def optional(schema):
    """A block shows only some keys, so it may also fit several kinds of a table."""
    if isinstance(schema, list):
        return [optional(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if key != "required" or isinstance(value, dict)}
    return {"anyOf" if key == "oneOf" else key: optional(value) for key, value in kept.items()}


@cache
def validators():
    models = Config, Panel, EndToEnd, Settings
    return [Draft202012Validator(optional(json_schema(model, model.__name__))) for model in models]


def misfits(text):
    """Why each kind of settings file would refuse this, unless one takes it."""
    errors = [best_match(validator.iter_errors(tomllib.loads(text))) for validator in validators()]
    return [error.message for error in errors] if all(errors) else []


def anchors(page):
    titles = [
        "".join(child.content for child in after.children)
        for token, after in pairwise(tokens(page))
        if token.type == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken(page, link):
    url = urlsplit(link)
    target = (ROOT / page).parent / unquote(url.path) if url.path else ROOT / page
    if url.scheme:
        return False
    return not target.exists() or bool(url.fragment and unquote(url.fragment) not in anchors(target))


@every_page
def test_commands_parse(page):
    lines = [words for block in blocks(page) if block.language == "sh" for words in commands(block.text)]
    assert [(words, problem) for words in lines if (problem := misuse(words))] == []
    spans = [re.findall(r"[^\s\[\]]+", span.content) for span in inline(page, "code_inline")]
    assert [(words, problem) for words in spans if (problem := misuse(words, whole=False))] == []


@every_page
def test_blocks_are_well_formed_and_their_settings_exist(page):
    for block in blocks(page):
        assert block.language in LANGUAGES, block.where
        assert set(block.words) <= {*PLACES, "namespaces", "skip", f"file={block.file}"}, block.where
        if block.language == "toml" and "skip" not in block.words:
            assert misfits(block.text) == [], block.where
        if block.language == "python":
            ast.parse(block.text, block.where)


@every_page
def test_links_lead_somewhere(page):
    links = [token.attrs.get("href") or token.attrs["src"] for token in inline(page, "link_open", "image")]
    assert [link for link in links if broken(page, link)] == []


def test_every_page_of_the_manual_is_linked_from_another():
    linked = {
        ((ROOT / page).parent / urlsplit(token.attrs["href"]).path).resolve()
        for page in PAGES
        for token in inline(page, "link_open")
    }
    assert [page for page in PAGES if page.startswith("docs/") and ROOT / page not in linked] == []


def test_the_checks_can_fail():
    script = "crucible serch  # it's a typo\nA=1 jev-eval run --frieze && crucible score a.csv | cat\n"
    assert [bool(misuse(words)) for words in commands(script)] == [True, True, True, False]
    assert misuse(["crucible", "agent", "run", "--modle"], whole=False)
    assert misfits("[rule]\nalpah = 0.1") and misfits('[assay]\nkind = "tau2"\ncommand = ["x"]')
    assert broken("README.md", "docs/nothing.md") and broken("README.md", "docs/seal.md#nothing")
