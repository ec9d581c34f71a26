"""The people and projects that a text names."""

import re
from functools import lru_cache

# Common given names that are not also everyday words, places or well-known software.
_NAMES = """
Aaron Abdul Abigail Adam Aditya Adrian Ahmad Ahmed Aiden Aisha Akira Alan Albert Alejandro Alex
Alexander Alexandra Alexei Ali Alice Alicia Alison Amanda Amelia Amir Amit Amy Ana Ananya Anders
Andre Andrea Andreas Andrei Andrew Andy Angela Anil Anita Anjali Ann Anna Anne Annie Anthony Anton
Antonio Arjun Arthur Ashley Astrid Audrey Ava Barbara Beatriz Becky Ben Benjamin Beth Betty Bob
Brad Brandon Brenda Brian Bruce Bruno Bryan Caleb Calvin Camila Carl Carla Carlos Carmen Carol
Caroline Catherine Charles Charlie Chen Chiara Chloe Chris Christina Christine Christopher Cindy
Claire Clara Claudia Colin Connor Craig Cynthia Dan Dana Daniel Daniela Danielle Danny Dave David
Debbie Deborah Deepak Denise Dennis Derek Diana Diane Diego Dmitri Donald Donna Doug Dylan Eduardo
Edward Elena Eli Elias Elijah Elizabeth Ella Ellen Emil Emily Emma Eric Erica Erik Erin Ethan Eva
Evan Evelyn Farah Fatima Felipe Felix Fernando Fiona Francesca Francesco Fred Freya Gabriel
Gabriela Gary George Gina Giovanni Giulia Greg Gregory Hana Hannah Hans Harry Hassan Heather Helen
Henrik Henry Hiro Hiroshi Hussein Ian Ibrahim Igor Imran Ines Ingrid Irene Irina Isaac Isabel
Isabella Ivan Jack Jackie Jacob Jake Jamal James Jamie Jane Janet Jared Jason Javier Jeff Jeffrey
Jen Jennifer Jenny Jeremy Jerry Jesse Jessica Jill Jim Jimmy Joan Joanna Joe Joel Johan John Johnny
Jon Jonas Jonathan Jorge Jose Joseph Josh Joshua José Juan Judith Judy Julian Julie Justin Kai
Karen Karim Karl Kate Katherine Kathy Katie Keith Kelly Ken Kenji Kenneth Kevin Kim Kofi Kwame Kyle
Lars Larry Laura Lauren Layla Leah Leila Lena Leo Leon Liam Linda Lisa Liz Logan Louis Louise Luca
Lucas Lucia Lucy Luis Lukas Luke Maja Manuel Marco Marcus Margaret Maria Marie Mario Marta Martha
Martin Mary María Mateo Matt Matteo Matthew Maya Meera Megan Mehmet Mei Melanie Melissa Mia Michael
Michelle Miguel Mike Mina Mira Miriam Mohamed Mohammed Molly Monica Muhammad Mustafa Nadia Nancy
Naomi Natalia Natalie Natasha Nate Nathan Neha Neil Nicholas Nick Nicolas Nicole Nikhil Nina Noah
Noor Nora Olga Oliver Olivia Omar Owen Pablo Pamela Patricia Patrick Paul Paula Pavel Pedro Pete
Peter Petra Phil Philip Pierre Pooja Priya Rachel Rafael Rahul Raj Rajesh Ravi Rebecca Ricardo
Richard Rick Riley Rita Rob Robert Roberto Roger Rohan Ron Rosa Ruth Ryan Sakura Sally Sam Samantha
Samir Samuel Sandra Sanjay Sara Sarah Sasha Scott Sean Sebastian Sergei Sergio Sharon Simon Sofia
Sonia Sophia Sophie Soren Stefan Stephanie Stephen Steve Steven Susan Sven Takeshi Tanya Tara Tariq
Ted Teresa Theo Thomas Tim Timothy Tina Toby Todd Tom Tomas Tommy Tony Tyler Valentina Vanessa Vera
Veronica Victor Vikram Vincent Vladimir Walter Wei Wendy William Xavier Yara Yasmin Yuki Yuri Yusuf
Zach Zainab Zoe
"""
GIVEN_NAMES = frozenset(_NAMES.split())

_ASSISTANTS = """claude gemini codex copilot chatgpt gpt openai anthropic bard cursor llama mistral
grok deepseek qwen siri alexa cortana sonnet opus haiku aider devin perplexity windsurf cline
mnemolog slackbot"""
_ROLES = """user human assistant system tool model ai bot agent subagent developer unknown me you
speaker admin note file function customer client anonymous"""
# Capitalised for their place in a sentence or a title, or names of things that "say" and "want".
_COMMON = """i he she it we they this that these those there here who what which when where why how
the a an my our your his her their its and but or so if as then also just now yes no not one each
all any some both another other others someone somebody everyone everybody anyone nobody people
again for to in on at of with from by about after before thanks thank hi hey hello dear please
team folks guys man dude buddy friend world sir madam mom mum dad god everything nothing something
today yesterday tomorrow monday tuesday wednesday thursday friday saturday sunday january february
march july september october november december new old first last next main current same whole
entire final side personal small big large good great open source sample example test demo
research management manager managers plan planning name title description overview structure
status scope goal goals summary timeline lead root setup settings git github gitlab google slack
python java rust node react docker jenkins linux windows apple amazon microsoft error support legal
marketing sales finance security engineering product design hr is was are has have had will can
charter director update work templates requirements collaboration report engineer leadership online
while although though because since whereas however unless until
never always already maybe well oh wow ok okay sure got let long good glad hope"""
_NOT_NAMES = frozenset(f"{_ASSISTANTS} {_ROLES} {_COMMON}".split())
_NOT_SPEAKERS = frozenset(f"{_ASSISTANTS} {_ROLES}".split())
_GIVEN = frozenset(name.encode() for name in GIVEN_NAMES)

_NAME = r"[A-ZÀ-ÖØ-ÞĀ-Ž][a-zß-öø-ÿā-ž]{1,20}(?:-[A-Z][a-z]{1,20})?"
_NAME_AFTER = re.compile(rf"\.?,? (?:is |named )?({_NAME})(?![\w-]|\.\w)")
_NAME_BEFORE = re.compile(rf"(?<![\w.-])({_NAME}) (?:now |just |also |has )?\Z")
_SURNAME = re.compile(rf" ({_NAME})(?![\w-])")
_RELATIONS = """friend colleague coworker boss wife husband partner sister brother son daughter
cousin aunt uncle niece nephew neighbor neighbour roommate teammate girlfriend boyfriend"""
_BEFORE_A_NAME = frozenset(f"{_RELATIONS} Dr Mr Mrs Ms Prof Thanks thanks Hey Hi".encode().split())
_AFTER_A_NAME = frozenset(b"said told asked thinks suggested agreed decided owns emailed".split())
_PLACE_BEFORE = re.compile(r"\b(?:San|Santa|St\.?|Saint|São|Sao|Lake|Fort|Mount|[Tt]he) \Z")
_NOT_SURNAME = re.compile(
    r"Street|Avenue|Road|Park|Island|River|Bay|Beach|Museum|University|College|Center|Centre|Hotel"
)

_PROJECT_WORDS = frozenset(b"project Project repo repository codebase github gitlab".split())
_PROJECT_NAME = r"(?:`([\w.-]{2,40})`|([A-Z][\w-]{1,39}|[a-z0-9]{1,20}(?:[_-][a-z0-9]{1,20}){1,3}))"
_PROJECT_AFTER = re.compile(
    r"(?:roject (?=[A-Z`])|(?:roject|repo|repository) (?:called|named) [\"']?)"
    r"`?([A-Za-z][\w-]{1,39})(?![\w-]|:| [A-Z])"
)
_PROJECT_NOUN = re.compile(r" (?:project|repo|repository|codebase)\b")
_PROJECT_BEFORE = re.compile(rf"\b(?:[Tt]he|[Oo]ur|[Mm]y) {_PROJECT_NAME}\Z")
_REPOSITORY = re.compile(r"git(?:hub|lab)\.com[/:][\w.-]{1,40}/([\w-]{2,60})")
NAME_CUES = (
    _GIVEN | _BEFORE_A_NAME | _AFTER_A_NAME | _PROJECT_WORDS
)  # all that `words` must tell of
_MOST = 20  # a list of hundreds of names says nothing about any of them


def is_name(word: str) -> bool:
    """Whether a capitalised word could name a person or project."""
    return word.lower() not in _NOT_NAMES


@lru_cache(maxsize=1024)
def speaker_as_person(speaker: str | None, role: str | None) -> str | None:
    """The speaker, unless it is a role, a program or an account id."""
    if not speaker or role in ("assistant", "tool", "system"):
        return None
    parts = re.findall(r"[^\W\d_]+", speaker.lower())
    is_account_id = re.fullmatch(r"[UWB](?=.*\d)[A-Z0-9]+|[0-9a-f-]{16,}", speaker)
    if not parts or is_account_id or parts[-1] == "bot":
        return None
    # "Claude Dupont" is a person; "Claude Code" and "claude-opus-4" are not.
    is_full_name = re.fullmatch(rf"(?:Claude|Devin|Alexa) (?!Code|Desktop)({_NAME})", speaker)
    if is_full_name and is_name(is_full_name[1]):
        return speaker
    return None if _NOT_SPEAKERS.intersection(parts) else speaker.strip()


def _places(text: str, word: str) -> list[int]:
    """Where `word` stands alone in the text."""
    places: list[int] = []
    at = text.find(word)
    while at >= 0 and len(places) < _MOST:
        end = at + len(word)
        if not (text[at - 1 : at].isalnum() or text[end : end + 1].isalnum()):
            places.append(at)
        at = text.find(word, end)
    return places


def _with_surname(text: str, start: int, name: str) -> str | None:
    """The whole name that begins here; None if it turns out to name a place."""
    if _PLACE_BEFORE.search(text, max(0, start - 7), start):
        return None
    surname = _SURNAME.match(text, start + len(name))
    if not surname or not is_name(surname[1]):
        return name
    return None if _NOT_SURNAME.fullmatch(surname[1]) else f"{name} {surname[1]}"


def people_in(text: str, words: set[bytes]) -> list[str]:
    """Known given names, and other names where the words around them point to a person."""
    if not words:
        return []
    starts: dict[int, str] = {}
    for word in words & _GIVEN:
        starts.update(dict.fromkeys(_places(text, word.decode()), word.decode()))
    for word in words & _BEFORE_A_NAME:
        for at in _places(text, word.decode()):
            is_title = word.istitle() and word not in (b"Thanks", b"Hey", b"Hi")
            match = _NAME_AFTER.match(text, at + len(word))
            if match and (is_title or match[0][0] != "."):
                starts[match.start(1)] = match[1]
    for word in words & _AFTER_A_NAME:
        for at in _places(text, word.decode()):
            if match := _NAME_BEFORE.search(text, max(0, at - 50), at):
                starts[match.start(1)] = match[1]
    people, taken = [], 0
    for start, name in sorted(starts.items()):
        if start >= taken and is_name(name) and (whole := _with_surname(text, start, name)):
            people.append(whole)
            taken = start + len(whole)
    return list(dict.fromkeys(people))[:_MOST]


def projects_in(text: str, words: set[bytes]) -> list[str]:
    """Names that the text calls a project or a repository, each in its first spelling."""
    if words.isdisjoint(_PROJECT_WORDS):
        return []
    names = _PROJECT_AFTER.findall(text) + _REPOSITORY.findall(text)
    for noun in _PROJECT_NOUN.finditer(text):
        if match := _PROJECT_BEFORE.search(text, max(0, noun.start() - 50), noun.start()):
            names.append(match[1] or match[2])
    projects: dict[str, str] = {}
    for name in names:
        first, hyphen, _ = name.partition("-")
        if is_name(first) or (hyphen and first.lower() in _NOT_SPEAKERS):
            projects.setdefault(name.lower(), name)
    return list(projects.values())[:_MOST]
