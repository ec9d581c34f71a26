"""A chunk of code carries the names of the functions that it lies in."""

import os
from datetime import UTC, datetime

import pytest

from projections.labels.functions import Outline
from tests.support.stores import files_holding

# Each piece is a chunk, with the names that it should get.
FILES = {
    "kiln.py": [
        ("import os\nclass Kiln(Base):\n    size = 3\n", ""),
        ("    async def fire(\n        self,\n    ) -> None:\n", "Kiln.fire"),
        ('        """\ndef not_one():\n"""\n# old()\n        def inner(): ...\n', "Kiln.fire"),
        ("        wait()\n\n    def cool(self,\n             fast):\n", "Kiln.fire Kiln.cool"),
        ("# About the limit.\nLIMIT = 3\n", ""),
    ],
    "kiln.rs": [
        ("impl<T: Into<u8>> Heat for Kiln<T> {\n    pub(crate) fn fire<P>(p: P)\n", "Kiln.fire"),
        ('        r"\nSome help.\n"\n', "Kiln.fire"),
        ("    where\n        P: Send,\n    {\n        wait();\n    }\n", "Kiln.fire"),
        ("    /// The fn after it.\n}\n", ""),
    ],
    "kiln.go": [
        ("func (k *Kiln) Fire(a int,\n\tb int) {\n", "Kiln.Fire"),
        ("\twait()\n", "Kiln.Fire"),
    ],
    "kiln.ts": [
        ("export default class Kiln {\n\t/**\n\tfire(3)\n\t*/\n", ""),
        ("\tasync #fire<T>(cone: T) {\n\t\tif (cone) {\n\t\t}\n\t}\n}\n", "Kiln.#fire"),
        ("test('x', () => {\n\twait()\n});\n", ""),
        ("export const cool = async (fast: boolean): Promise<void> => {\n", "cool"),
    ],
    "kiln.c": [
        ("int fire(int cone);\n", ""),
        ("static char *\nname_of(int cone)\n{\n", "name_of"),
        ("#ifdef HOT\nagain:\n  wait();\n", "name_of"),
    ],
    "Kiln.java": [("public class Kiln {\n  public List<Pot> fire(int n) {\n", "Kiln.fire")],
    "kiln.rb": [("class Kiln\n  def self.fire\n    wait\n", "Kiln.fire"), ("  end\nend\n", "")],
    "KilnTest.java": [
        (
            "class KilnTest {\n  @Test public void fires() {\n    check(kiln)\n  }\n",
            "KilnTest.fires",
        ),
        ("  static <T extends Pot<T>> T same(T pot) {\n", "KilnTest.same"),
    ],
    "Kiln.cs": [
        ("class Kiln\n{\n  [Fact] public void Fire<T>(T pot)\n  {\n  }\n", "Kiln.Fire"),
        ("  public (int, int) Size()\n  {\n  }\n", "Kiln.Size"),
        ("  int Heat\n  {\n    get\n    {\n      lock (door)\n", ""),
    ],
    "kiln.kt": [("fun <T> List<T>?.fired(): Int {\n", "List.fired")],
    "kiln.swift": [
        ("struct Kiln {\n  public init?(cone: Int) {\n    wait()\n  }\n", "Kiln.init"),
        ("  @MainActor func fire() {\n", "Kiln.fire"),
    ],
    "kiln.cc": [
        ("#define FIRE(k) \\\n  light(k) \\\n  wait(k)\n", ""),
        ("template <class T>\nvoid Kiln<T>::Fire() {\n}\n", "Kiln::Fire"),
        ("class door_t {\n  void shut() {\n", "door_t.shut"),
    ],
    "kiln.tsx": [
        ("export const Kiln = ({\n  cone,\n}: Props) => {\n  const onClick = () => {\n", "Kiln"),
        ("  };\n  say(/[`]/);\n};\nfunction cool() {\n", "Kiln cool"),
    ],
    "raw.go": [
        ('func Fire() {\n\tsay(`\n` + "`" + `\nfunc No() {\n}\\`)\n', "Fire"),
        ("}\n\nfunc Cool() { // a ` alone\n}\nfunc Open() {\n", "Cool Open"),
    ],
    "kiln.ex": [
        ("defmodule Kiln do\n  defp hot?(kiln),\n    do: true\n", "Kiln.hot?"),
        ("  defmacro fire(pot) do\n", "Kiln.fire"),
    ],
    "here.rb": [
        ("def fire!\n  say <<~TEXT\ndef no\n  TEXT\n  pots << BOWL\nend\n", "fire!"),
        ("def cool\n", "cool"),
    ],
    "here.sh": [
        ('first() {\n  cat << EOF\nno() {\nEOF\n  read a <<<"YES"\n', "first"),
        ('  echo "a<<EOF" $((1 << BITS)) # cat <<EOF\n}\nsecond() {\n', "first second"),
    ],
    "here.php": [
        ("function first() {\n  ask(<<<SQL\nSQL, $a);\n}\nfunction second() {\n", "first second")
    ],
    "do.py": [("def do(self):\n", "do")],
    "long.py": [
        ("def fire():\n    say('", "fire"),
        ("def cut')\n", "fire"),
        ("    go()\n", "fire"),
    ],
    "notes.md": [("def fire():\n    wait()\n", "")],
}


@pytest.mark.parametrize("source", FILES)
@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_each_chunk_is_named(source, start, line_end):
    texts = {str(n): text.replace("\n", line_end) for n, (text, _) in enumerate(FILES[source])}
    texts["0"] = start + texts["0"]
    names = [" ".join(found) for found in Outline(source, texts.get).of(texts)]
    assert names == [expected for _, expected in FILES[source]]


def save(path, name, year):
    steps = "".join(f"    step_{n} = measure({n}, tolerance={n})\n" for n in range(60))
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"def {name}():\n{steps}    return porcelain\n")
    os.utime(path, (datetime(year, 1, 1, tzinfo=UTC).timestamp(),) * 2)


def test_the_end_of_a_long_function_is_found_by_its_name_of_the_time(memory, mnemolog, tmp_path):
    for name, year in (("glazePots", 2024), ("polish", 2025)):
        save(tmp_path / "studio" / "pots.py", name, year)
        memory.mine(tmp_path / "studio")
    first = memory.search("porcelain polish").results[0]
    assert "polish" not in first.text
    assert first.functions == ["polish"]
    assert not memory.search("glaze").results
    then = memory.search("glaze", as_of="2024-06").results
    assert {name for hit in then for name in hit.functions} == {"glazePots"}
    assert first.id in {hit.id for hit in then}
    assert f"pots.py:{first.line} in polish" in mnemolog("search", "porcelain").stdout


def test_an_erased_name_leaves_the_chunks_after_it(memory, store, tmp_path):
    save(tmp_path / "studio" / "pots.py", "zanzibar", 2024)
    memory.mine(tmp_path / "studio")
    hits = memory.search("zanzibar").results
    memory.erase(*(hit.id for hit in hits if "zanzibar" in hit.text))
    assert [hit.functions for hit in memory.search("porcelain").results] == [[]]
    assert not files_holding(store, "zanzibar")
