"""Does each write to a store and to the model, and checks that both see a change or neither."""

import itertools
import os
import random
from collections import Counter

import pytest

from eventlog import times
from eventlog.events import ChunkAdded, FileVersion
from eventlog.log import EventLog
from eventlog.reader import Position
from mnemolog import InvalidInputError, NotFoundError
from tests.guarantees.visibility.model import (
    NEVER,
    Carried,
    Dismissed,
    Done,
    Fact,
    Forgotten,
    Marked,
    Model,
    Moved,
    Pinned,
    Said,
    Superseded,
    Tunnel,
    Undone,
    Version,
)
from tests.support.transcripts import chain, user, write, write_jsonl

WINGS = ("alder", "birch", "general")
ROOM, AGENT = "yard", "potter"
DAY = 86_400_000_000
DAYS = [1_704_067_200_000_000 + day * DAY for day in range(12)]  # from 2024-01-01
FILES = ("a.md", "b.md", "c.md")


def sentence(word):
    """A decision, which a wake-up quotes, with enough rare words for `recall_for` to be sure."""
    number = word[-3:]
    return f"We decided that the kiln needs {word}, lot{number}, bay{number} and tag{number}."


def paragraph(word):
    """Long enough to be a chunk of its own."""
    return sentence(word) + " Ash falls." * 56 + "\n\n"


def iso(moment):
    return None if moment is None or abs(moment) == NEVER else times.iso(moment)


class History:
    def __init__(self, memory, folder, seed):
        self.memory, self.folder, self.random = memory, folder, random.Random(seed)
        self.seed, self.model = seed, Model()
        self._numbers, self._position = itertools.count(), Position()
        self._turns = {wing: [] for wing in WINGS[:2]}  # of each wing's transcript
        self._on_disk, self._modified = {}, DAYS[0]

    def play(self, steps):
        writes = [
            *(self.mine_project, self.undo) * 4,
            *(self.add, self.supersede, self.move, self.add_fact, self.add_tunnel) * 2,
            *(self.mine_transcript, self.edit, self.pin, self.rename_wing) * 2,
            *(self.repeat, self.dedup, self.write_diary, self.set_focus, self.set_identity),
            *(self.forget, self.move_wing, self.end_fact, self.end_tunnel),
            *(self.dismiss,) * 4,
        ]
        for _ in range(steps):
            (self.random.choice(writes) if self.model.done else self.add)()
            if self.random.random() < 0.05:
                self.memory._store.text.apply()  # so that some spans are indexed and some not
        self.memory.embed()
        self.memory.compact()

    # Choices

    def word(self, stem="word"):
        return f"{stem}{next(self._numbers):03}"

    def wing(self):
        return self.random.choice(WINGS)

    def period(self):
        start, end = sorted(self.random.sample(DAYS, 2))
        return start, self.random.choice((end, NEVER))

    def pick(self, *kinds):
        """A key, the model as it stands, and a caller, who may be confined to any wing."""
        view = self.model.view(confined=self.random.choice((None, None, None, self.wing())))
        chunks = self.model.view().recorded_chunks()
        keys = [chunk.key for chunk in chunks if chunk.kind in kinds] or ["0" * 16]
        return self.random.choice(keys), view, self.memory.restricted(wing=view.confined)

    @staticmethod
    def may_change(view, key, *, forgotten_too=False):
        wings = view.wings_of(key)
        is_own = wings == {view.confined} if view.confined else bool(wings)
        return is_own and (forgotten_too or key not in view.forgotten)

    # Keeping the model in step

    def written(self):
        """The last write's events: the model takes ids and the clock's readings from them."""
        events = []
        for stretch in EventLog(self.memory.path).read(self._position):
            events, self._position = events + list(stretch.events), stretch.position
        self._recorded_at = events[-1].recorded_at if events else self._recorded_at
        return [event.payload for event in events]

    def record(self, result, effects):
        self.written()
        assert bool(result.operation) == bool(effects), (result, effects)
        if effects:
            self.model.done.append(Done(result.operation, self._recorded_at, effects))
        self.model.ids |= {(e.key, e.word): e.key for e in effects if isinstance(e, Said)}

    @staticmethod
    def refused(write, *arguments, **options):
        with pytest.raises((InvalidInputError, NotFoundError)):
            write(*arguments, **options)

    # Notes

    def add(self, word=None):
        word, wing, at = word or self.word(), self.wing(), self.random.choice(DAYS)
        result = self.memory.add(sentence(word), wing=wing, room=ROOM, at=iso(at))
        self.record(result, [Said(result.id, word, wing, at, "note")])

    def repeat(self):
        """Once only, so that the word stays rare enough for `recall_for`."""
        said = Counter(chunk.word for chunk in self.model.view().recorded_chunks())
        notes = [note for note in self.model.view().chunks("note") if said[note.word] == 1]
        self.add(self.random.choice(notes).word if notes else None)

    def supersede(self):
        key, view, caller = self.pick("note", "message")
        word, wing, at = self.word(), view.confined or self.wing(), self.random.choice(DAYS[4:])
        options = {"wing": wing, "room": ROOM, "at": iso(at), "supersedes": key}
        if not (self.may_change(view, key) and view.said[key].at <= at):
            return self.refused(caller.add, sentence(word), **options)
        result = caller.add(sentence(word), **options)
        new = Said(result.id, word, wing, at, "note")
        return self.record(result, [new, Superseded(key, at, new.key)])

    def edit(self):
        (key, view, caller), word = self.pick("note", "message", "diary"), self.word()
        if not self.may_change(view, key):
            return self.refused(caller.edit, key, sentence(word))
        edited = view.effects(Said, key)[0]._replace(word=word)
        return self.record(caller.edit(key, sentence(word)), [edited])

    def forget(self):
        key, view, caller = self.pick("note", "message", "file")
        if not self.may_change(view, key, forgotten_too=True):
            return self.refused(caller.forget, key)
        return self.record(caller.forget(key), [Forgotten(key)] * (key not in view.forgotten))

    def pin(self):
        key, view, caller = self.pick("note", "message")
        if not self.may_change(view, key):
            return self.refused(caller.pin, key)
        if pins := [pin for pin, lineage in view.pinned().items() if key in lineage]:
            return self.record(caller.unpin(key), [Pinned(pin, False) for pin in pins])
        return self.record(caller.pin(key), [Pinned(key, True)])

    def dismiss(self):
        key, view, caller = self.pick("note", "message")
        by = self.random.choice((None, *(self.pick("note", "message")[0] for _ in range(3))))
        ends = [key, by] if by else [key]
        if not all(self.may_change(view, end) for end in ends):
            return self.refused(caller.dismiss, key, by=by)
        key, by = sorted(ends, key=lambda end: view.said[end].at) if by else (key, None)
        if key == by or any(by in (None, end.by) for end in view.effects(Superseded, key)):
            return self.refused(caller.dismiss, key, by=by)
        earlier = [at for *pair, at in view.dismissals() if pair == [key, by]]
        result = caller.dismiss(key, by=by)
        # Dismissing all replacements again reaches whatever was recorded in between.
        is_new = not earlier or (not by and result.changed)
        return self.record(result, [Dismissed(key, by)] * is_new)

    def dedup(self):
        result = self.memory.dedup(apply=True)
        self.record(result, [Marked()] * result.changed)

    def write_diary(self):
        word, wing = self.word(), self.wing()
        result = self.memory.diary_write(AGENT, sentence(word), topic="clay", wing=wing)
        self._said_now(result, word, wing, "diary", [])

    def set_focus(self):
        word, view = self.word(), self.model.view(confined=self.random.choice((None, *WINGS)))
        result = self.memory.restricted(wing=view.confined).diary_focus(AGENT, sentence(word))
        self._said_now(result, word, view.confined or "general", "focus", view.chunks("focus"))

    def set_identity(self):
        word, older = self.word(), self.model.view().chunks("identity")
        self._said_now(self.memory.set_identity(sentence(word)), word, "general", "identity", older)

    def _said_now(self, result, word, wing, kind, older):
        new = Said(result.id, word, wing, self.written()[0].valid_from, kind)
        self.record(result, [new, *(Superseded(old.key, new.at, new.key) for old in older)])

    # Mining

    def mine_transcript(self):
        wing = self.random.choice(list(self._turns))
        turns, view = self._turns[wing], self.model.view()
        for _ in range(self.random.randrange(not turns, 3)):
            turns.append((self.word(), DAYS[len(turns) % len(DAYS)]))
        name = f"talk-{WINGS.index(wing)}"
        records = [user(word, sentence(word), session=name, at=iso(at)) for word, at in turns]
        path = write_jsonl(self.folder / "talks" / f"{name}.jsonl", chain(records))
        result = self.memory.mine(path, wing=wing, room=ROOM)
        keys = {word: key for key, word in reversed(self.model.ids)}
        for chunk in self.written():
            keys |= {word: chunk.key for word, _ in turns if word in chunk.text}
        said = [Said(keys[word], word, wing, at, "message") for word, at in turns]
        known = view.effects(Said)
        self.record(result, [s for s in said if s not in known and s.key not in self.model.erased])

    def mine_project(self):
        """Changes one file, keeping some of its paragraphs, and mines the folder."""
        # The first file never vanishes, since an emptied project ends nothing.
        name = self.random.choice(FILES) if self._on_disk else FILES[0]
        path, wing, view = self.folder / "project" / name, self.wing(), self.model.view()
        self._modified += DAY
        if name != FILES[0] and self.random.random() < 0.25:
            path.unlink(missing_ok=True)
            self._on_disk[name] = (), None
        else:
            old, _ = self._on_disk.get(name, ((), None))
            new = (*self.random.sample(old, min(len(old), self.random.randrange(3))), self.word())
            os.utime(write(path, "".join(map(paragraph, new))), ns=(self._modified * 1000,) * 2)
            self._on_disk[name] = new, self._modified
        result = self.memory.mine(path.parent, wing=wing, room=ROOM, mode="projects")
        written, versions = self.written(), []
        stored = {each.source: each for each in written if isinstance(each, FileVersion)}
        self.model.file_keys |= {name: version.key for name, version in stored.items()}
        for name, (words, at) in self._on_disk.items():
            key = self.model.file_keys.get(name)
            last = view.files.get(key, [None])[-1]
            if key not in self.model.erased and words != (last.words if last else ()):
                if not words or (last and at <= last.at):
                    at = stored[name].valid_from
                versions.append(Version(key, words, wing if words else last.wing, at))
                for chunk in (each for each in written if isinstance(each, ChunkAdded)):
                    self.model.ids |= {(key, w): chunk.key for w in words if w in chunk.text}
        self.record(result, versions)

    # Wings

    def move(self):
        key, view, caller = self.pick("note", "message", "file", "diary")
        wing = view.confined or self.wing()
        shown = {chunk.wing for chunk in self._ever_shown(view.but(confined=None), key)}
        if not (self.may_change(view, key) and shown):
            return self.refused(caller.move, key, wing=wing)
        return self.record(caller.move(key, wing=wing), [Moved(key, wing)] * (shown != {wing}))

    def move_wing(self):
        old, new = self.random.sample(WINGS, 2)
        view = self.model.view(wing=old)
        keys = {*view.said, *view.files} - view.forgotten
        moves = [m for k in keys if self._ever_shown(view, k) for m in self._moves(view, k, new)]
        if not moves:
            return self.refused(self.memory.move, from_wing=old, wing=new)
        hidden = {*view.said, *view.files} & view.forgotten
        moves += [m for key in hidden for m in self._moves(view, key, new)]
        return self.record(self.memory.move(from_wing=old, wing=new), moves)

    def rename_wing(self):
        old, new = self.random.sample(WINGS, 2)
        view = self.model.view(wing=old)
        effects = [m for key in {*view.said, *view.files} for m in self._moves(view, key, new)]
        gone = {"start": -NEVER, "end": NEVER, "holds": False}
        for fact in (fact for fact in view.intervals(Fact) if fact.wing):
            copy = fact._replace(wing=new)
            effects += [fact._replace(**gone), copy, Carried(copy.key, fact.key)]
        for tunnel in view.intervals(Tunnel):
            copy = tunnel._replace(key=tuple(new if name == old else name for name in tunnel.key))
            effects += [tunnel._replace(word=None, **gone), copy, Carried(copy.key, tunnel.key)]
        if not effects:
            return self.refused(self.memory.rename_wing, old, new)
        return self.record(self.memory.rename_wing(old, new), effects)

    @staticmethod
    def _ever_shown(view, key):
        texts = view.files.get(key) or [view.said.get(key)]
        return [chunk for text in texts for chunk in view.chunks_of(text)]

    @staticmethod
    def _moves(view, key, new):
        """Takes what is in the view's wing, which may be only some versions of a file."""
        texts = view.effects(Version, key, undone_too=True) or [view.said[key]]
        if {view.moves.get(key) or text.wing for text in texts} == {view.wing}:
            return [Moved(key, new)]
        return [v._replace(wing=new) for v in view.files.get(key, ()) if v.wing == view.wing]

    # Facts and tunnels

    def add_fact(self):
        fact = Fact(self.word("Fact"), self.random.choice((None, *WINGS)), *self.period())
        dates = {"valid_from": iso(fact.start), "valid_to": iso(fact.end)}
        self.record(self.memory.kg_add("oven", "fuel", fact.word, wing=fact.wing, **dates), [fact])

    def end_fact(self):
        if facts := self.model.view().intervals(Fact):
            fact = self.random.choice(facts)
            if self.random.random() < 0.5:
                start, write, dates = -NEVER, self.memory.kg_retract, {}
            else:
                start = fact.start + min(DAY, (fact.end - fact.start) // 2)
                write, dates = self.memory.kg_end, {"ended": iso(start)}
            result = write("oven", "fuel", fact.word, wing=fact.wing, **dates)
            end = fact.end if dates else NEVER
            self.record(result, [fact._replace(start=start, end=end, holds=False)])

    def add_tunnel(self):
        """A new one, or a new label for part of one."""
        known = [tunnel.key for tunnel in self.model.view().intervals(Tunnel)]
        wing, word = self.wing(), self.word("link")
        new = wing, self.random.choice((wing, self.wing())), f"door{word[-3:]}"
        tunnel = Tunnel(word, self.random.choice((*known[-1:], new, new)), *self.period())
        dates = {"valid_from": iso(tunnel.start), "valid_to": iso(tunnel.end)}
        result = self.memory.tunnel_add(tunnel.key[0], ROOM, *tunnel.key[1:], label=word, **dates)
        self.record(result, [tunnel])

    def end_tunnel(self):
        if tunnels := self.memory.tunnels().tunnels:
            found = self.random.choice(tunnels)
            key = found.wing, found.target_wing, found.target_room
            at = max(DAYS[-1], times.from_datetime(found.valid_from)) + 1
            result = self.memory.tunnel_remove(found.id, ended=iso(at))
            self.record(result, [Tunnel(None, key, at, NEVER, holds=False)])

    # Undo and erasure

    def undo(self):
        undos = [d for d in self.model.done if any(isinstance(e, Undone) for e in d.effects)]
        done = self.random.choice(self.random.choice((undos, [], [])) or self.model.done)
        if done.operation.startswith("erasure"):
            return
        stands = done in self.model.view().standing
        self.record(self.memory.undo(done.operation), [Undone(done.operation)] * stands)

    def undo_everything(self):
        for done in self.model.view().standing:
            is_undo = any(isinstance(effect, Undone) for effect in done.effects)
            if not (is_undo or done.operation.startswith("erasure")):
                self.record(self.memory.undo(done.operation), [Undone(done.operation)])

    def erase_id(self):
        """A message, a note, a whole file or one of its paragraphs."""
        if chunks := self.model.view().recorded_chunks():
            key, word, *_, kind = self.random.choice(chunks)
            is_paragraph = kind == "file" and self.random.random() < 0.7
            self.memory.erase(self.model.ids[key, word] if is_paragraph else key)
            self.written()
            self.model.erase({(key, word) if is_paragraph else key})

    def erase_wing(self):
        """By preference one that shares a file with another."""
        whole = self.model.view()
        sharing = [sorted(wings) for wings in map(whole.wings_of, whole.files) if len(wings) > 1]
        wing = self.random.choice(self.random.choice(sharing or [WINGS]))
        texts = [whole.filed(text) for text in whole.effects(Said | Version, undone_too=True)]
        own = [text for text in texts if text.wing == wing]
        others = [text for text in texts if text.wing != wing and getattr(text, "words", True)]
        keys = {text.key for text in own} - {text.key for text in others}
        emptied = [
            version._replace(words=(), wing=[t for t in others if t.key == key][-1].wing)
            for key in whole.files.keys() - keys
            for version in whole.files[key]
            if version.wing == wing
        ]
        paragraphs = [
            {chunk[:2] for text in some for chunk in whole.chunks_of(text)}
            for some in (own, others)
        ]
        keys |= paragraphs[0] - paragraphs[1]
        links = [
            link for link in whole.effects(Fact | Tunnel, undone_too=True) if wing in link.wings
        ]
        keys |= self._with_former_keys(whole, {link.key for link in links})
        if keys or emptied:
            self.memory.erase(wing=wing)
            self.written()
            self.model.erase(keys)
            self.model.done.append(Done(self.word("erasure"), self._recorded_at, emptied))

    def _with_former_keys(self, view, keys):
        """Also what a rename left behind, unless it has been written to since."""
        last = {
            e.key: done
            for done in view.recorded
            for e in done.effects
            if isinstance(e, Fact | Tunnel)
        }
        former = {
            effect.former
            for done in view.standing
            for effect in done.effects
            if isinstance(effect, Carried)
            and effect.key in keys
            and last.get(effect.former) is done
        }
        return keys if former <= keys else self._with_former_keys(view, keys | former)
