"""What jetlens raises when the input, and not the program, is at fault."""


class JetlensError(ValueError):
    """Raised for input that jetlens cannot use. Its message gives the cause, and then the remedy."""


class JetlensWarning(UserWarning):
    """Issued for input that jetlens can use, but that may not be what you meant."""
