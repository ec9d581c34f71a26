"""Parts of a wake-up's text."""


def section(wake_up, heading):
    return wake_up.text.partition(f"## {heading}\n")[2].partition("\n\n")[0]


def stopped(memory, **options):
    """The lines of that section, without their ids."""
    text = section(memory.wake_up(wing="kiln", **options), "Where the work stopped")
    return [line.rpartition(" [")[0] for line in text.splitlines()]
