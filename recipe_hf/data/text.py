"""Users' text in our messages."""


def printable(text: str) -> str:
    """`text` with whatever a terminal would obey spelled out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    text = repr(value[:200] if isinstance(value, str | list) else value)
    return printable(text if len(text) <= 60 else f"{text[:57]}...")
