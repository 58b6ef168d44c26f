"""Users' text, made safe to show."""


def spelled_out(text: str) -> str:
    """With its control and other invisible characters as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
