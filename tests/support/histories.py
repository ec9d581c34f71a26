"""Builders of invented histories, for the assistants whose readers name their texts by turn.

Each takes texts, the user's and the assistant's in turn. With `work`, the first reply also runs a
command that fails and edits a file, and its request has 40 tokens in, 60 cached and 7 out.
"""

import html
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

FOLDER, MODEL = "/home/ada/old-kiln", "potter-1"
COMMAND, ERROR, EDITED = "make fire", "no fuel", "timer.py"


def at(minute):
    return datetime(2026, 1, 2, 3, 0, tzinfo=UTC) + timedelta(minutes=minute)


def millis(minute):
    return int(at(minute).timestamp()) * 1000


def role(n):
    return "assistant" if n % 2 else "user"


TEXTS = ["Which cone?", "Cone six.", "Why?", "It is enough."]
DIALOGUE = [(role(n), text) for n, text in enumerate(TEXTS)]


def text_block(text):
    return {"type": "text", "text": text}


def exchanges(texts):
    return [(n, texts[n], "".join(texts[n + 1 : n + 2])) for n in range(0, len(texts), 2)]


def copilot_event(kind, minute=0, **data):
    id = f"{kind}-{minute}"
    return {"type": kind, "id": id, "timestamp": at(minute).isoformat(), "data": data}


def copilot_events(texts, *, session="s", work=False, **start):
    events = [copilot_event("session.start", sessionId=session, context={"cwd": FOLDER}, **start)]
    for n, text in enumerate(texts):
        events.append(copilot_event(f"{role(n)}.message", n, content=text, model=MODEL))
        if work and n == 1:
            calls = [
                {"toolCallId": "a", "name": "bash", "arguments": json.dumps({"command": COMMAND})},
                {"toolCallId": "b", "name": "create", "arguments": {"path": EDITED}},
            ]
            events[-1]["data"] |= {"toolRequests": calls, "outputTokens": 7}
            output = {"content": f"{ERROR}\n<shellId: 0 completed with exit code 2>"}
            events += [
                copilot_event("tool.execution_start", 1, toolCallId="a", toolName="bash"),
                copilot_event("tool.execution_complete", 1, toolCallId="a", result=output),
                copilot_event("tool.execution_complete", 1, toolCallId="b", success=True),
            ]
    usage = {"inputTokens": 100, "outputTokens": 7, "cacheReadTokens": 60}
    totals = copilot_event("session.shutdown", len(texts), modelMetrics={MODEL: {"usage": usage}})
    return events + [totals] * work


def copilot_chat(texts, *, session="s", work=False):
    requests = [
        {"requestId": f"r{n}", "timestamp": millis(n), "message": {"text": prompt}}
        | {"modelId": f"copilot/{MODEL}", "response": [{"value": reply}]}
        for n, prompt, reply in exchanges(texts)
    ]
    if work:
        call = {"kind": "toolInvocationSerialized", "isComplete": True}
        terminal = {"commandLine": {"original": COMMAND}, "terminalCommandState": {"exitCode": 2}}
        requests[0]["response"] += [
            call | {"toolId": "run_in_terminal", "toolCallId": "a", "toolSpecificData": terminal},
            call | {"toolId": "copilot_createFile", "toolCallId": "shown-as"},
        ]
        made = [
            {"id": "a__vscode-1", "name": "run_in_terminal", "arguments": {"command": COMMAND}},
            {"id": "b", "name": "create_file", "arguments": json.dumps({"filePath": EDITED})},
        ]
        results = {
            "a__vscode-1": {"content": [{"value": {"node": {"children": [{"text": ERROR}]}}}]}
        }
        metadata = {"toolCallRounds": [{"toolCalls": made}], "toolCallResults": results}
        requests[0]["result"] = {"metadata": metadata | {"promptTokens": 40, "outputTokens": 7}}
    snapshot = {"version": 3, "sessionId": session, "creationDate": millis(0), "requests": []}
    return [{"kind": 0, "v": snapshot}, {"kind": 2, "k": ["requests"], "v": requests}]


def pi_entry(id, parent, minute=0, **message):
    stamp = at(minute).isoformat()
    return {"type": "message", "id": id, "parentId": parent, "timestamp": stamp, "message": message}


def pi_session(texts, *, session="s", work=False):
    messages = [(n, {"role": role(n), "content": [text_block(t)]}) for n, t in enumerate(texts)]
    if work:
        messages[1][1].update(model=MODEL, usage={"input": 40, "output": 7, "cacheRead": 60})
        messages[1][1]["content"] += [
            {"type": "toolCall", "id": "a", "name": "bash", "arguments": {"command": COMMAND}},
            {"type": "toolCall", "id": "b", "name": "edit", "arguments": {"path": EDITED}},
        ]
        failure = {"content": f"{ERROR}\n\nCommand exited with code 2", "isError": True}
        messages[2:2] = [
            (1, {"role": "toolResult", "toolCallId": "a"} | failure),
            (1, {"role": "toolResult", "toolCallId": "b", "content": []}),
        ]
    header = {"type": "session", "id": session, "timestamp": at(0).isoformat(), "cwd": FOLDER}
    return [header] + [
        pi_entry(f"e{n}", f"e{n - 1}" if n else None, minute, **message)
        for n, (minute, message) in enumerate(messages)
    ]


def opencode_export(texts, *, session="s", work=False, **info):
    messages = [
        {
            "info": {"id": f"msg_{session}_{n}", "role": role(n), "time": {"created": millis(n)}},
            "parts": [text_block(text)],
        }
        for n, text in enumerate(texts)
    ]
    if work:
        tokens = {"input": 40, "output": 5, "reasoning": 2, "cache": {"read": 60}}
        messages[1]["info"] |= {"modelID": MODEL, "tokens": tokens}
        ran = {"input": {"command": COMMAND}, "output": ERROR, "metadata": {"exit": 2}}
        messages[1]["parts"] += [
            {"type": "tool", "tool": tool, "state": {"status": "completed"} | state}
            for tool, state in (("bash", ran), ("edit", {"input": {"filePath": EDITED}}))
        ] + [{"type": "step-finish", "tokens": tokens}]
    about = {"id": session, "directory": FOLDER, "time": {"created": millis(0)}} | info
    return [{"info": about, "messages": messages}]


def opencode_tables(*exports):
    tables = {"session": [], "message": [], "part": [], "session_share": [{"secret": "hush"}]}
    for [export] in exports:
        info = export["info"]
        tables["session"].append(
            {"id": info["id"], "parent_id": info.get("parentID"), "directory": FOLDER}
            | {"revert": info.get("revert"), "time_created": info["time"]["created"]}
        )
        for message in export["messages"]:
            id, created = message["info"]["id"], message["info"]["time"]["created"]
            row = {"session_id": info["id"], "time_created": created, "time_updated": created}
            tables["message"].append(row | {"id": id, "data": message["info"]})
            tables["part"] += [
                row | {"id": f"{id}_{n}", "message_id": id, "data": part}
                for n, part in enumerate(message["parts"])
            ]
    return tables


def opencode_folders(folder, *exports, earliest=False):
    """Writes them below its `storage/`, and returns the folder."""
    files, root = {}, "session/" * earliest
    for [export] in exports:
        id = export["info"]["id"]
        files[f"session/{'info' if earliest else 'global'}/{id}.json"] = export["info"]
        for message in export["messages"]:
            name = message["info"]["id"]
            files[f"{root}message/{id}/{name}.json"] = message["info"]
            for n, part in enumerate(message["parts"]):
                files[f"{root}part/{f'{id}/' * earliest}{name}/{n}.json"] = part
    for name, value in files.items():
        (path := folder / "storage" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(value))
    return folder


def continue_session(texts, *, session="s", work=False):
    history = [
        {"message": {"role": role(n), "content": text}, "contextItems": []}
        for n, text in enumerate(texts)
    ]
    whole = {"sessionId": session, "workspaceDirectory": f"file://{FOLDER}", "history": history}
    if work:
        ran = {"name": "run_terminal_command", "arguments": json.dumps({"command": COMMAND})}
        edit = {"name": "edit_existing_file", "arguments": json.dumps({"filepath": EDITED})}
        calls = [{"id": "a", "function": ran}, {"id": "b", "function": edit}]
        history[1]["message"]["toolCalls"] = calls
        history[1]["toolCallStates"] = [
            {"toolCall": calls[0], "status": "errored", "output": [{"content": ERROR}]},
            {"toolCall": calls[1], "status": "done"},
        ]
        history.insert(2, {"message": {"role": "tool", "toolCallId": "a", "content": ERROR}})
        usage = {"promptTokens": 100, "completionTokens": 7}
        usage["promptTokensDetails"] = {"cachedTokens": 60}
        whole |= {"chatModelTitle": MODEL, "usage": usage}
    return [whole]


def cline_session(texts, *, session="s", work=False):
    """As its CLI writes it."""
    messages = [
        {"role": role(n), "content": [text_block(text)], "ts": millis(n)}
        for n, text in enumerate(texts)
    ]
    if work:
        metrics = {"inputTokens": 100, "outputTokens": 7, "cacheReadTokens": 60}
        messages[1] |= {"modelInfo": {"id": MODEL}, "metrics": metrics}
        messages[1]["content"] += [
            {
                "type": "tool_use",
                "id": "a",
                "name": "run_commands",
                "input": {"commands": [COMMAND]},
            },
            {"type": "tool_use", "id": "b", "name": "editor", "input": {"path": EDITED}},
        ]
        results = [
            {"type": "tool_result", "tool_use_id": "a", "content": ERROR, "is_error": True},
            {"type": "tool_result", "tool_use_id": "b", "content": [{"result": ""}]},
        ]
        messages.insert(2, {"role": "user", "content": results})
    return [{"version": 1, "agent": "lead", "sessionId": session, "messages": messages}]


def cline_task(texts, *, session="s", work=False):
    """As the editor's extensions wrote it while calls were XML."""
    state = text_block(
        f"<environment_details>\n<model>{MODEL}</model>\n"
        f"# Current Workspace Directory ({FOLDER}) Files\n</environment_details>"
    )

    def sent(*texts):
        return {"role": "user", "content": [*map(text_block, texts), state]}

    def replied(text):
        return {"role": "assistant", "content": [text_block(text)]}

    messages = []
    for n, prompt, reply in exchanges(texts):
        feedback = f"The user has provided feedback on it.\n<feedback>\n{prompt}\n</feedback>"
        typed = ["[attempt_completion] Result:", feedback] if n else [f"<task>\n{prompt}\n</task>"]
        messages.append(sent(*typed))
        if work and not n:
            messages += [
                replied(f"<execute_command>\n<command>{COMMAND}</command>\n</execute_command>"),
                sent(f"[execute_command for '{COMMAND}'] Result:", f"Exit code: 2\n{ERROR}"),
                replied(f"<write_to_file>\n<path>{EDITED}</path>\n</write_to_file>"),
                sent(f"[write_to_file for '{EDITED}'] Result:\nSaved."),
            ]
            messages[1]["metrics"] = {"tokens": {"prompt": 100, "completion": 7, "cached": 60}}
        messages.append(
            replied(f"<attempt_completion>\n<result>\n{reply}\n</result>\n</attempt_completion>")
        )
    return messages


def cursor_transcript(texts, *, session="s", work=False):
    contents = [
        [text_block(f"{text}\n\n[REDACTED]" if n % 2 and work else text)]
        if n % 2
        else [text_block(f"<user_query>\n{text}\n</user_query>")]
        for n, text in enumerate(texts)
    ]
    if work:
        contents[1] += [
            {"type": "tool_use", "name": "Shell", "input": {"command": COMMAND}},
            {"type": "tool_use", "name": "StrReplace", "input": {"path": f"{FOLDER}/{EDITED}"}},
        ]
    lines = [{"role": role(n), "message": {"content": each}} for n, each in enumerate(contents)]
    return [*lines, {"type": "turn_ended", "status": "success"}]


def cursor_text(texts, *, session="s", work=False):
    turns = [
        f"assistant:\n{text}" if n % 2 else f"user:\n<user_query>\n{text}\n</user_query>"
        for n, text in enumerate(texts)
    ]
    if work:
        turns[1] += (
            f"\n[Tool call] Shell\n  command: {COMMAND}\n"
            f"[Tool call] StrReplace\n  path: {FOLDER}/{EDITED}\n"
            "\n[Tool result] Shell\n\n[Tool result] StrReplace"
        )
    return "\n\n".join(turns) + "\n"


def cursor_tables(texts, *, session="s", work=False):
    bubbles = [
        {"type": 1 + n % 2, "text": text, "createdAt": at(n).isoformat()}
        for n, text in enumerate(texts)
    ]
    if work:
        bubbles[1]["tokenCount"] = {"inputTokens": 40, "outputTokens": 7}
        result = json.dumps({"output": ERROR, "exitCode": 2, "notInterrupted": True})
        calls = [
            {
                "name": "run_terminal_cmd",
                "params": json.dumps({"command": COMMAND}),
                "result": result,
            },
            {"name": "edit_file_v2", "params": json.dumps({"relativeWorkspacePath": EDITED})},
        ]
        bubbles[2:2] = [
            {"type": 2, "text": "", "createdAt": at(1).isoformat()}
            | {"toolFormerData": call | {"status": "completed"}}
            for call in calls
        ]
    names = [f"b{99 - n}" for n in range(len(bubbles))]  # the keys are not in order
    chat = {
        "createdAt": millis(0),
        "modelConfig": {"modelName": MODEL},
        "blobEncryptionKey": "hush",
    }
    chat["fullConversationHeadersOnly"] = [{"bubbleId": name} for name in [*names, "no-row"]]
    header = {"composerId": session, "workspaceIdentifier": {"uri": {"fsPath": FOLDER}}}
    rows = {f"composerData:{session}": chat, "composerData:draft": None}
    rows |= {f"bubbleId:{session}:{name}": each for name, each in zip(names, bubbles, strict=True)}
    items = {
        "cursorAuth/accessToken": "hush",
        "composer.composerHeaders": {"allComposers": [header]},
    }
    return {
        table: [{"key": key, "value": values[key]} for key in sorted(values)]
        for table, values in (("cursorDiskKV", rows), ("ItemTable", items))
    }


def open_webui_export(texts, *, session="s", work=False):
    messages = {
        f"m{n}": {"id": f"m{n}", "parentId": f"m{n - 1}" if n else None, "childrenIds": []}
        | {"role": role(n), "content": text, "timestamp": millis(n) // 1000}
        for n, text in enumerate(texts)
    }
    if work:
        usage = {"prompt_tokens": 100, "completion_tokens": 7}
        usage["prompt_tokens_details"] = {"cached_tokens": 60}
        items = [
            {"type": "message", "content": [{"type": "output_text", "text": texts[1]}]},
            {
                "type": "function_call",
                "call_id": "a",
                "name": "shell",
                "arguments": {"cmd": COMMAND},
            },
            {"type": "function_call_output", "call_id": "a", "output": ERROR, "status": "failed"},
            {
                "type": "function_call",
                "call_id": "b",
                "name": "edit",
                "arguments": {"path": EDITED},
            },
        ]
        messages["m1"] |= {"model": MODEL, "usage": usage, "output": items}
    history = {"messages": messages, "currentId": f"m{len(texts) - 1}"}
    chat = {"id": "", "history": history, "messages": list(messages.values())}
    return [{"id": session, "title": "New Chat", "created_at": millis(0) // 1000, "chat": chat}]


def open_webui_tables(texts, **options):
    [export] = open_webui_export(texts, **options)
    return {"chat": [export | {"updated_at": len(texts)}], "auth": [{"password": "hush"}]}


def takeout_list(texts, *, session="s", work=False):
    hour = 60 * (ord(session[-1]) % 24)
    return [
        {"header": "Gemini Apps", "title": f"Prompted {prompt}", "time": at(hour + n).isoformat()}
        | {"details": [{"url": f"https://gemini.google.com/app/{session[-1]}"}]}
        | {"safeHtmlItem": [{"html": f"<p>{html.escape(reply)}</p>"}]}
        for n, prompt, reply in exchanges(texts)[::-1]
    ]


def takeout_page(texts, *, session="s", work=False, styles=0):
    cells = [
        '<div class="outer-cell x"><div class="header-cell"><p>Gemini Apps<br></p></div>'
        f'<div class="content-cell x">{html.escape(each["title"]).replace(" ", "&nbsp;", 1)}<br>'
        f"{datetime.fromisoformat(each['time']) + timedelta(hours=1):%b %d, %Y, %I:%M:%S %p}"
        " CET<br>"
        f'{each["safeHtmlItem"][0]["html"]}<br></div><div class="content-cell y">'
        f"<b>Details:</b><br>{each['details'][0]['url']}</div></div>"
        for each in takeout_list(texts, session=session)
    ]
    return f"<html><head><style>{'.mdl-x{}' * styles}</style></head><body>{''.join(cells)}</body>"


def aider_history(texts, *, session="s", work=False):
    def own(marker, text):
        return "".join(f"{marker} {line}  \n" for line in text.split("\n"))

    parts = [f"\n# aider chat started at {at(0):%Y-%m-%d %H:%M:%S}\n\n"]
    parts.append(own(">", f"aider --api-key hush\nModel: {MODEL} with diff edit format"))
    for n, text in enumerate(texts):
        parts.append(f"\n{text}\n\n" if n % 2 else "\n" + own("####", text))
        if work and n == 1:
            parts.append("> Tokens: 0.1k sent, 60 cache hit, 7 received.\nCost: $0.01 message.  \n")
            parts += [own(">", f"Applied edit to {EDITED}"), "\n", own("####", f"/run {COMMAND}")]
            parts.append(own(">", ERROR))
    return "".join(parts)


def specstory_copy(texts, *, session="s", work=False):
    def call(tool, body):
        opening = f'<tool-use data-tool-type="x" data-tool-name="{tool}"><details>\n'
        return (
            f"\n\n{opening}<summary>Tool use: **{tool}**</summary>\n{body}\n</details></tool-use>"
        )

    turns = [
        f"_**{f'Agent ({MODEL} ' if n % 2 else 'User ('}{at(n):%Y-%m-%d %H:%M:%SZ})**_\n\n{text}"
        for n, text in enumerate(texts)
    ]
    if work:
        turns[1] += call("Bash", f"Light it\n\n`{COMMAND}`\n\n```text\nExit code 2\n{ERROR}\n```")
        turns[1] += call("Edit", f"\n```text\nThe file {EDITED} has been updated.\n```")
    return (
        "<!-- Generated by SpecStory, Markdown v2.1.0 -->\n\n# 2026-01-02 03:00:00Z\n\n"
        f"<!-- Claude Code Session {session} (2026-01-02 03:00:00Z) -->\n\n"
    ) + "".join(f"{turn}\n\n---\n\n" for turn in turns)


def fill(connection, tables):
    """Makes a database hold just these rows. A value that is no column's is written as JSON."""
    for table, rows in tables.items():
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(rows[0])})")
        connection.execute(f"DELETE FROM {table}")
        for row in rows:
            values = [json.dumps(v) if isinstance(v, dict) else v for v in row.values()]
            connection.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", values)
    connection.commit()


def database(tables, page_size=512):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"PRAGMA page_size = {page_size}")
        fill(connection, tables)
        return connection.serialize()


def _lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


DATABASES = {
    "cursor": cursor_tables,
    "opencode": lambda texts, **options: opencode_tables(opencode_export(texts, **options)),
    "open-webui": open_webui_tables,
}


def busy_histories(texts):
    """For each form of each history: its files by path, the transcript first.

    Each is a session of its own, and its name stands before each of its texts.
    """
    workspace = json.dumps({"folder": f"file://{FOLDER}"})
    task, slug = "tasks/1767322800000", "home-ada-old-kiln/agent-transcripts"
    forms = {
        "copilot-cli": ("s/events.jsonl", copilot_events, _lines),
        "copilot-vscode": ("ab/chatSessions/s.jsonl", copilot_chat, _lines),
        "pi": ("s.jsonl", pi_session, _lines),
        "opencode": ("s.json", opencode_export, _lines),
        "continue": ("s.json", continue_session, _lines),
        "cline": ("s/s.messages.json", cline_session, _lines),
        "roo": (f"{task}/api_conversation_history.json", cline_task, json.dumps),
        "cursor": (f"{slug}/s/s.jsonl", cursor_transcript, _lines),
        "cursor text": (f"{slug}/t.txt", cursor_text, str),
        "open-webui": ("chats.json", open_webui_export, json.dumps),
        "gemini-takeout page": ("MyActivity.html", takeout_page, str),
        "aider": ("old-kiln/.aider.chat.history.md", aider_history, str),
        "specstory": ("old-kiln/.specstory/history/s.md", specstory_copy, str),
    } | {f"{name} database": ("chats.db", build, database) for name, build in DATABASES.items()}
    beside = {
        "copilot-vscode": {"ab/workspace.json": workspace},
        "cline": {"s/s.json": json.dumps({"cwd": FOLDER})},
        "roo": {f"{task}/history_item.json": "{}"},
    }
    files = {}
    for name, (path, build, save) in forms.items():
        named = [f"{name}: {text}" for text in texts]
        content = save(build(named, session=name.replace(" ", "-"), work=True))
        files[name] = {path: content} | beside.get(name, {})
    return files
