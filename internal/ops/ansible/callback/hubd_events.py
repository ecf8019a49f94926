"""Reports a playbook run to hubd, as one JSON line per event on descriptor 3.

Only the fields named here leave Ansible: never a result's invocation, item or
stdout. They are not masked yet. event.go is the other half of this format.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from ansible.errors import AnsibleError  # type: ignore[import-untyped, import-not-found, unused-ignore]
from ansible.plugins.callback import CallbackBase  # type: ignore[import-untyped, import-not-found, unused-ignore]

Fields = dict[str, object]
Hook = TypeVar("Hook", bound=Callable[..., None])

EVENTS_FD = 3
MAX_TEXT = 1 << 20
SURROGATE = re.compile("[\ud800-\udfff]")
TEMPLATE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
WORD = re.compile(r"[A-Za-z_]\w*")
VARIABLE = re.compile(r"(?<![\w.])" + WORD.pattern)
ACTIVE_LOOKUP = re.compile(r"\b(?:lookup|query|q)\(\s*['\"](?:ansible\.builtin\.)?(pipe|lines|password)['\"]")
# These decide how a result is reported, not what the task does.
REPORTING_KEYWORDS = frozenset({"name", "ignore_errors", "check_mode", "no_log", "diff", "changed_when", "failed_when"})
COMMAND_MODULES = frozenset({"command", "shell", "raw", "script"})


def text(value: object) -> str:
    """Return a value as valid Unicode, with a byte that is not UTF-8 shown as an escape."""
    if value is None:
        return ""
    string = value.decode("utf-8", "surrogateescape") if isinstance(value, bytes) else str(value)
    return SURROGATE.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", string)


def bounded(value: object) -> str:
    """Return a text whole or not at all: half a secret could no longer be masked."""
    string = text(value)
    return string if len(string) <= MAX_TEXT else f"({len(string)} characters, too long to show)"


def outline(value: object, indent: str = "") -> Iterator[str]:
    """Yield an object as indented lines, with strings unescaped so that masking finds them."""
    if isinstance(value, Mapping):
        members = sorted(((f"{key}:", member) for key, member in value.items()), key=lambda pair: pair[0])
    elif isinstance(value, (list, tuple)):
        members = [("-", member) for member in value]
    else:
        yield f"{indent}{value}\n"
        return
    for label, member in members:
        if isinstance(member, (Mapping, list, tuple)) and member:
            yield f"{indent}{label}\n"
            yield from outline(member, indent + "  ")
        else:
            yield f"{indent}{label} {member}\n"


def strings(value: object) -> Iterator[str]:
    """Yield every string in a YAML value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from strings(list(value.values()))
    elif isinstance(value, (list, tuple)):
        for member in value:
            yield from strings(member)


def expressions_in(value: object) -> set[str]:
    return {found for string in strings(value) for found in TEMPLATE.findall(string)}


def variables(expressions: Iterable[str]) -> set[str]:
    """Return the names that Jinja expressions may read. Behind hostvars, a key or an attribute is one too."""
    return {
        name
        for expression in expressions
        for name in (
            WORD.findall(expression) if "hostvars" in expression else VARIABLE.findall(QUOTED.sub("", expression))
        )
    }


class Definitions:
    """The expressions that define a play's variables, on any of its hosts. None is evaluated."""

    def __init__(self, scopes: list[Mapping[str, object]]) -> None:
        self.of = functools.cache(lambda name: expressions_in([scope.get(name) for scope in scopes]))

    def behind(self, task: Any, expressions: Iterable[str]) -> set[str]:
        """Return the expressions, and all those that they reach through variables."""
        scopes = [task.get_vars(), task.get_include_params()]
        if task._role:
            scopes += [task._role.get_default_vars(), task._role.get_vars()]
        found = set(expressions)
        seen = {"vars", "hostvars"}
        while names := variables(found) - seen:
            seen |= names
            for name in names:
                found |= self.of(name) | expressions_in([scope.get(name) for scope in scopes])
        return found


def template_texts(task: Any) -> Iterator[str]:
    """Yield the template files that a task may render: where src has a variable, all that fit the rest of it."""
    pattern = "*".join(map(glob.escape, TEMPLATE.split(text(task.args.get("src")))))
    for folder in task.get_search_path():
        for place in ("templates",) if pattern.startswith("*") else ("templates", ""):
            for path in map(Path, glob.glob(os.path.join(glob.escape(folder), place, pattern))):
                with contextlib.suppress(OSError):
                    if path.is_file() and path.stat().st_size <= MAX_TEXT:
                        yield text(path.read_bytes())


def module_of(task: Any) -> str:
    return text(task.action).removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")


def source_of(task: Any) -> Mapping[str, Any]:
    """Return a task as it is written, before templating."""
    source = task.get_ds()
    return source if isinstance(source, Mapping) else {}


def never_real(node: Any) -> bool:
    """Report whether a task, or the nearest block around it that has a say, sets check_mode: true."""
    source = source_of(node)
    if "check_mode" in source:
        return source["check_mode"] is True
    return hasattr(node._parent, "rescue") and never_real(node._parent)


def describe_task(task: Any, definitions: Definitions) -> Fields:
    source = source_of(task)
    module = module_of(task)
    acting = [value for key, value in source.items() if key not in REPORTING_KEYWORDS and key != "when"]
    if module == "template":
        acting.extend(template_texts(task))
    expressions = definitions.behind(task, expressions_in(acting))
    conditions = definitions.behind(task, strings(task.when))
    lookups = {name for expression in expressions | conditions for name in ACTIVE_LOOKUP.findall(expression)}
    lookups.update(name for name in ("pipe", "lines") if f"with_{name}" in source)
    sets = [task.register] if isinstance(task.register, str) else []
    if module == "set_fact":
        sets.extend(task.args)
    return {
        "id": task._uuid,
        "name": bounded(task.get_name()),
        "written": text(source.get("name")),
        "file": os.path.basename(text(task.get_path()).rpartition(":")[0]),
        "module": module,
        "meta": text(task.args.get("_raw_params")) if module == "meta" else "",
        "conditions": sorted(variables(conditions)),
        "reads": sorted(variables(expressions)),
        "sets": [text(name) for name in sets],
        "lookups": sorted(lookups),
        "notify": [text(name) for name in strings(task.notify)],
        "never_real": never_real(task),
        "overrules": "changed_when" in source,
    }


def describe_diff(diff: Mapping[str, Any]) -> Fields:
    sides = [diff.get("before"), diff.get("after")]
    before, after = (text("".join(outline(side)) if isinstance(side, (Mapping, list)) else side) for side in sides)
    prepared = text(diff.get("prepared"))
    named = next((side["path"] for side in sides if isinstance(side, Mapping) and "path" in side), None)
    fields: Fields = {
        # after_header is left out: it often names a random temporary file.
        "path": text(diff.get("before_header") or named),
        "attributes": any(isinstance(side, Mapping) for side in sides),
        "binary": bool(diff.get("src_binary") or diff.get("dst_binary")),
        "large": bool(diff.get("src_larger") or diff.get("dst_larger")),
    }
    if max(len(before), len(after), len(prepared)) > MAX_TEXT:
        fields["large"] = before != after or bool(prepared)
        before, after, prepared = (hashlib.sha256(side.encode()).hexdigest() for side in (before, after, prepared))
    return {**fields, "before": before, "after": after, "prepared": prepared}


def command_of(module: str, args: Mapping[str, Any], values: Mapping[str, Any]) -> str:
    if module == "uri":
        return f"{args.get('method', 'GET')} {args.get('url', '')}"
    if module not in COMMAND_MODULES:
        # A service, a package or a user seldom has a diff.
        subject = [f"{key}={','.join(strings(args[key]))}" for key in ("name", "state") if args.get(key)]
        return " ".join(subject) if args.get("name") else ""
    written = args.get("_raw_params") or args.get("cmd")
    # Unlike the result's list of words, the arguments keep their quotes; but they may be unrendered.
    command = written if written and not TEMPLATE.search(str(written)) else values.get("cmd") or written
    return " ".join(map(text, command)) if isinstance(command, list) else text(command).strip()


def skip_of(values: Mapping[str, Any]) -> str:
    if "skipped_reason" in values:
        return "empty_loop"
    return "condition" if "skip_reason" in values else "check_mode"


def describe_outcome(task: Any, values: Mapping[str, Any], status: str) -> Fields:
    """Return what no_log would hide."""
    args = task.args
    diffs = values.get("diff") or []
    label = values.get("_ansible_item_label")
    places = (values.get("dest"), args.get("dest"), args.get("path"))
    may_change = values.get("changed") or "changed_when" in source_of(task)
    failure = [values.get(key) for key in ("msg", "stderr", "module_stderr")]
    # All that failed_when leaves of a module's failure is a message without a diff.
    excused = status == "ok" and "failed_when_result" in values and bool(values.get("msg")) and not diffs
    return {
        "excused": excused and not values.get("changed") and values.get("rc") != 0,
        "link": bounded(args.get("src")) if module_of(task) == "file" else "",
        "skip": skip_of(values) if status == "skipped" else "",
        "label": bounded(label) if isinstance(label, (str, int, float)) else "",
        "command": bounded(command_of(module_of(task), args, values)),
        "path": bounded(next((place for place in places if isinstance(place, str)), "")),
        "permissions": ", ".join(
            f"{key} {args[key]:04o}" if key == "mode" and isinstance(args[key], int) else text(f"{key} {args[key]}")
            for key in ("mode", "owner", "group")
            if args.get(key) is not None
        ),
        "message": bounded("\n".join(text(part) for part in failure if part))
        if excused or status in {"failed", "unreachable"}
        else "",
        "diffs": [
            describe_diff(diff)
            for diff in (diffs if isinstance(diffs, list) else [diffs])
            if isinstance(diff, Mapping) and may_change
        ],
    }


def describe_result(result: Any, status: str) -> Fields:
    # The public names came with ansible-core 2.19.
    public = hasattr(result, "result")
    values, task, host = (
        (result.result, result.task, result.host) if public else (result._result, result._task, result._host)
    )
    fields: Fields = {
        "task": task._uuid,
        "host": text(host.get_name()),
        "status": status,
        "changed": bool(values.get("changed")),
        "real": not task.check_mode,
        "delegate": text(task.delegate_to),
        "censored": "censored" in values,
    }
    return fields if fields["censored"] else {**fields, **describe_outcome(task, values, status)}


def reported(hook: Hook) -> Hook:
    """Turn an exception into an event: Ansible would only warn, and the run would look complete."""

    @functools.wraps(hook)
    def guarded(self: CallbackModule, *args: object, **kwargs: object) -> None:
        try:
            hook(self, *args, **kwargs)
        except Exception as error:  # noqa: BLE001
            self.emit(error=bounded(f"{hook.__name__}: {error!r}"))

    return cast("Hook", guarded)


class CallbackModule(CallbackBase):  # type: ignore[misc]  # Ansible ships no types.
    """As the stdout callback it must load, or nothing runs; and no other prints the unmasked diffs."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "hubd_events"

    def __init__(self) -> None:
        super().__init__()
        os.set_inheritable(EVENTS_FD, False)
        self.events = open(EVENTS_FD, "w", encoding="ascii", closefd=False)  # noqa: SIM115
        self.definitions = Definitions([])

    def emit(self, **event: object) -> None:
        self.events.write(json.dumps(event) + "\n")
        self.events.flush()

    @reported
    def v2_playbook_on_start(self, playbook: Any) -> None:
        self.emit(start=True)

    @reported
    def v2_playbook_on_play_start(self, play: Any) -> None:
        manager = play.get_variable_manager()
        hosts = manager._inventory.get_hosts(play.hosts)
        scopes = []
        for host in hosts:
            with contextlib.suppress(AnsibleError):  # Ansible reports it when a task needs the variables.
                scopes.append(manager.get_vars(play=play, host=host, include_hostvars=False))
        self.definitions = Definitions(scopes)
        self.emit(play={"name": bounded(play.get_name()), "hosts": [text(host.get_name()) for host in hosts]})

    @reported
    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self.emit(task=describe_task(task, self.definitions))

    @reported
    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self.emit(task={**describe_task(task, self.definitions), "handler": True})

    @reported
    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self.emit(begun={"task": task._uuid, "host": text(host.get_name())})

    @reported
    def v2_runner_on_ok(self, result: Any) -> None:
        self.emit(result=describe_result(result, "ok"))

    @reported
    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self.emit(result={**describe_result(result, "failed"), "ignored": bool(ignore_errors)})

    @reported
    def v2_runner_on_skipped(self, result: Any) -> None:
        self.emit(result=describe_result(result, "skipped"))

    @reported
    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.emit(result=describe_result(result, "unreachable"))

    @reported
    def v2_runner_item_on_ok(self, result: Any) -> None:
        self.emit(item=describe_result(result, "ok"))

    @reported
    def v2_runner_item_on_failed(self, result: Any) -> None:
        self.emit(item=describe_result(result, "failed"))

    @reported
    def v2_runner_item_on_skipped(self, result: Any) -> None:
        self.emit(item=describe_result(result, "skipped"))

    @reported
    def v2_playbook_on_stats(self, stats: Any) -> None:
        hosts = [{"host": text(host), **stats.summarize(host)} for host in sorted(stats.processed)]
        self.emit(stats={"hosts": [{**host, "failed": host["failures"]} for host in hosts]})
