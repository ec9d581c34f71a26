from query.context.quotations import excerpt, stands_alone

BLOCK = "```\nclay\nsand\n```"


def test_blocks_stay_if_the_rest_only_leads_in_to_them():
    assert excerpt(f"**1. Recipe:**\n\n{BLOCK}", 99) == "**1. Recipe:** ``` clay sand ```"
    assert excerpt(f"It is mixed. The recipe:\n\n{BLOCK}", 99) == "It is mixed. The recipe: …"


def test_a_conjunction_does_not_hide_that_a_sentence_leans_on_another():
    assert not stands_alone("But this comes from the blocked flue.")
    assert not stands_alone("However, it was the blocked flue.")
    assert stands_alone("But the flue was blocked.")


def test_agreeing_to_everything_names_nothing():
    assert not stands_alone("Agreed on all three points.")
    assert stands_alone("Agreed on clay for the flue.")
