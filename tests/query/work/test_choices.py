import pytest

from query.work.choices import asked_with_a_tool, is_choice, offer_taken
from tests.support import histories
from tests.support.transcripts import write_jsonl

LETTERS = "Which fuel?\n\n**A) Gas** from the street\n**B) Wood**\n\nOption A seems best."
TABLE = "Which fuel?\n\n| Option | Why |\n|---|---|\n| **A. Gas** | Even |\n| **B. Wood** | Ash |"
HEADED = "**Option 1:** Gas\n1. Lay a pipe\n2. Light it\n\n**Option 2:** Wood\n1. Split logs"
TWO_LISTS = "Done:\n1. Door\n2. Flue\n3. Shelf\n\nWhat next?\n1. Paint\n2. Fire"
QUESTIONS = "Two things:\n1. Gas or wood?\n2. How many shelves?"
EITHER = "Should I patch the flue now, or leave the crack for a later firing?"
PROPOSAL = "Want me to replace the thermocouple wiring?"
HEADED_QUESTIONS = "1. Fuel\n   - Gas or wood?\n   - Why?\n2. Shelves\n   - How many?"
OF_FACTS = "1. Is the valve open?\n2. What does the dial show?"
OF_DESIGN = "How long should the kiln cool between firings?"
OF_PROCEDURE = "Want me to continue with the shelves, or move on to the chimney?"


@pytest.mark.parametrize(
    ("reply", "answer", "offer"),
    [
        (LETTERS, "A", "Which fuel? … **A) Gas** from the street"),
        (LETTERS, "b", "Which fuel? … **B) Wood**"),
        (LETTERS, "I think B is the right one", "Which fuel? … **B) Wood**"),
        (LETTERS, "C", None),
        (LETTERS, "A. or B?", None),
        (TABLE, "B.", "Which fuel? … **B. Wood**"),
        (HEADED, "let's implement option 2", "**Option 2:** Wood"),
        (TWO_LISTS, "1 and 2", "What next? … 1. Paint … 2. Fire"),
        (TWO_LISTS, "3", None),
        (TWO_LISTS, "1. Paint is what we did last year", None),
        (TWO_LISTS, "1. the door sticks 2. the flue smokes", None),
        ("Done:\n1. The door\n2. The flue", "2", None),
        (QUESTIONS, "1. wood 2. three", "1. Gas or wood? … 2. How many shelves?"),
        (QUESTIONS, "1. is wood cheaper? 2. three", None),
        (HEADED_QUESTIONS, "1. wood 2. six", "1. Fuel - Gas or wood? … 2. Shelves - How many?"),
        (OF_FACTS, "1. yes 2. nothing", None),
        (TWO_LISTS, "1+1", None),
        (OF_DESIGN, "two days", OF_DESIGN),
        (OF_DESIGN, "up to you", None),
        (OF_DESIGN, "Two days. Is that enough?", None),
        (OF_DESIGN, "go ahead and paint the shed", None),
        ("Should the door open outwards?", "yes", "Should the door open outwards?"),
        (OF_PROCEDURE, "the chimney", None),
        (EITHER, "leave the crack", EITHER),
        (EITHER, "let's wait for spring - is that safe?", EITHER),
        (EITHER, "yes, patch the flue", None),
        (EITHER, "how wide is the crack?", None),
        (EITHER, "let's look at the crack first", None),
        (EITHER, "my neighbour came by today and asked about the flue and its smoke", None),
        (PROPOSAL, "no, the old wiring stays", PROPOSAL),
        (PROPOSAL, "yes, but in copper", PROPOSAL),
        (PROPOSAL, "yeah let's go ahead with the wiring", None),
        ("Want me to do it?", "no", None),
        ("Did the kiln crack, or only the shelf?", "the shelf", None),
    ],
)
def test_what_an_answer_takes_up(reply, answer, offer):
    assert offer_taken(reply, answer) == offer


@pytest.mark.parametrize(
    ("question", "answer", "is_a_choice"),
    [
        ("Is the glaze matt?", "Satin", True),
        ("Where should the kiln stand?", "behind the shed", True),
        ("Where should the kiln stand?", "You decide", False),
        ("Where should the kiln stand?", "it depends on the wind", False),
        ("More about glazes, or move on?", "Satin", False),
        ("Want me to light the burner?", "Yes", False),
        ("Can I light the burner?", "Yes, light it", False),
        ("Should I light the burner?", "Yes, with the long match", True),
        ("Which database should we start with?", "Satin", True),
        ("Which finish should we use next?", "Satin", True),
        ("Which task should we start with?", "Satin", False),
        ("Which database task should we start with?", "Satin", False),
        ("I have lit the burner.", "the flame is yellow", False),
        ("What does the dial show?", "nothing\nthen 900\nthen an error", False),
        ("What glaze do we want?", "ash glaze, as it is cheap", True),
        ("What glaze do we want?", "is ash cheaper?", False),
        ("Which finish?", "Satin, or is gloss cheaper?", False),
        ("Which finish?", "not sure, ask me later", False),
        ("Which finish?", "Ash.\nIt is cheap.", True),
        ("Ready to fire the kiln?", "go ahead", False),
        ("Did the cone bend?", "Yes", False),
        ("Choose a finish.", "Satin", True),
        ("用哪种釉？", "青瓷", True),
        ("Which finishes must the shop stock?", "Satin, Gloss", True),
        ("Should the fan start with the burner, or continue after it?", "Satin", True),
        ("Vent the shed at night?", "Yes, through the roof", True),
        ("Which clay?\nquestion: Which finish?", "You decide\nSatin", True),
    ],
)
def test_not_every_answer_to_a_tool_is_a_choice(question, answer, is_a_choice):
    call = f"ask_user\nquestion: {question}\nchoices: Yes\nchoices: Satin\nchoices: You decide"
    offer = question.replace("\nquestion: ", " … ")
    assert asked_with_a_tool(call, answer) == (offer if is_a_choice else None)


def test_without_options_a_tool_must_ask_for_a_choice():
    assert asked_with_a_tool("ask_user\nquestion: Which clay?", "stoneware") == "Which clay?"
    assert not asked_with_a_tool("ask_user\nquestion: What does the dial show?", "nothing at all")


def test_a_drives_letter_is_no_label():
    assert is_choice("C: the wood from the yard")
    assert not is_choice(r"C:\kiln\recipes.zip")
    assert not is_choice("D:/kiln/recipes.zip")


def opencode_session(folder, status):
    state = {"status": status, "input": {"questions": [{"question": "Which fuel?"}]}}
    state["metadata"] = {"answers": [["Dry wood"]] * (status == "completed")}
    export = histories.opencode_export(["Build a kiln.", "", "Paint the shed."], session="ses_1")
    asking = {"type": "tool", "tool": "question", "callID": "c", "state": state}
    export[0]["messages"][1]["parts"] = [asking]
    return write_jsonl(folder / "session.json", export)


def copilot_session(folder):
    call = {"toolCallId": "c", "toolName": "ask_user", "arguments": {"question": "Which fuel?"}}
    answer = {"toolCallId": "c", "success": True, "result": {"content": "User selected: Dry wood"}}
    lines = histories.copilot_events(["Build a kiln."], session="ses_1")
    lines += [
        histories.copilot_event("tool.execution_start", 1, **call),
        histories.copilot_event("tool.execution_complete", 1, **answer),
    ]
    return write_jsonl(folder / "events.jsonl", lines)


@pytest.mark.parametrize("host", ["opencode", "copilot"])
def test_an_answer_that_is_stored_without_a_result_is_a_decision(memory, tmp_path, host):
    is_opencode = host == "opencode"
    memory.mine(
        opencode_session(tmp_path, "completed") if is_opencode else copilot_session(tmp_path)
    )
    decided = memory.conversations("ses_1").decided
    assert [(each.text, each.answers.text) for each in decided] == [("Dry wood", "Which fuel?")]


def test_the_message_after_an_unanswered_question_is_no_decision(memory, tmp_path):
    memory.mine(opencode_session(tmp_path, "running"))
    assert memory.conversations("ses_1").decided == []
