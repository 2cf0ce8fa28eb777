"""The exceptions that end work early and do not indicate a bug in inforsi."""


class Stopped(Exception):
    """Work cannot continue. The message gives the cause and the remedy, and is shown verbatim."""


class Interrupted(Exception):
    """The user requested a stop."""
