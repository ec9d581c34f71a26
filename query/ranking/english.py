"""The little that ranking knows of English, as index terms. Other languages do without."""

from functools import cache

from projections.text.analysis import terms_of

_COMMON = """a about again all also am an and any are as at be been being both but by can could d
did do does doing each for from had has have having he her him his how i if in into is it its just
ll m many may me might more most much must my no not of off on once or other our out over own re s
same shall she should so some such t than that the their them then there these they this to too up
us ve very was we were what when where which who whom why will with would you your"""
_TIME = """day week weekend month year ago last past today yesterday couple few one two three four
five six seven eight nine ten"""
# Forms that the stemmer does not join. One asks "what did we buy?" of "we bought a kiln".
_IRREGULAR = """become/became begin/began/begun blow/blew/blown break/broke/broken bring/brought
build/built buy/bought catch/caught choose/chose/chosen come/came deal/dealt dig/dug
draw/drew/drawn drink/drank/drunk drive/drove/driven eat/ate/eaten fall/fell/fallen feed/fed
feel/felt fight/fought find/found fly/flew/flown forget/forgot/forgotten freeze/froze/frozen
get/got/gotten give/gave/given go/went/gone grow/grew/grown hang/hung hear/heard hide/hid/hidden
hold/held keep/kept know/knew/known lead/led lend/lent lose/lost make/made mean/meant meet/met
pay/paid ride/rode/ridden run/ran say/said see/saw/seen seek/sought sell/sold send/sent shoot/shot
sing/sang/sung sit/sat sleep/slept speak/spoke/spoken spend/spent stand/stood steal/stole/stolen
stick/stuck swim/swam take/took/taken teach/taught tell/told think/thought throw/threw/thrown
understand/understood wake/woke wear/wore/worn win/won write/wrote/written child/children foot/feet
man/men mouse/mice person/people tooth/teeth woman/women"""


@cache
def common_terms() -> frozenset[str]:
    return frozenset(terms_of(_COMMON))


@cache
def time_terms() -> frozenset[str]:
    """What relative dates are made of."""
    return frozenset(terms_of(_TIME))


@cache
def irregular_forms() -> dict[str, list[str]]:
    return {base: forms for base, *forms in map(terms_of, _IRREGULAR.split())}
