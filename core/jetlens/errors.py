"""What jetlens raises when the input, and not the program, is at fault."""


class JetlensError(ValueError):
    """Input that jetlens cannot use. The message is one line: the cause, then the remedy."""


class JetlensWarning(UserWarning):
    """Input that jetlens can use, but that may not be what was meant."""
