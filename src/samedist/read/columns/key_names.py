"""What a column's name hints at. A hint only tips a case that the values leave open."""

import re

_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_ID = re.compile(r"(?i:(.*[\s_.-])?(id|uid|uuid|guid))|.*[a-z](Id|ID)")
_COUNTER = re.compile(
    r"(row|record|obs|serial|case|line|sr|sl|s)[\s_.-]*(id|no|nr|num|number|index|idx|#)\.?"
    r"|row[\s_.-]?names?|row|index|idx|no\.?|nr\.?|#|№|obs|_n_?|level_0|\.\.\.1"
    r"|(user|customer|patient|person|subject|order)id",
    re.IGNORECASE,
)
_ISSUED = re.compile(
    r"(.*[\s_.-])?(ssn|sin|nino|nhs|mrn|iban|passport|(tele)?phone|mobile|fax)"
    r"([\s_.-]*(no|nr|num|number|\d))?"
    r"|.*(account|card|policy|licen[cs]e|security|insurance|member|tax)[\s_.-]*(no|nr|num|number)",
    re.IGNORECASE,
)
_WHO = "patient|subject|participant|person|customer|client|user|member|employee|student"
_PERSON = re.compile(rf"{_WHO}|({_WHO}|first|last|full|sur)?[\s_.-]*name|address", re.IGNORECASE)


def is_index_name(name: str) -> bool:
    return bool(_INDEX.fullmatch(name.strip()))


def hints_at_key(name: str) -> bool:
    """Tell whether it is named as an id, a row counter or a number that is issued to people."""
    return any(pattern.fullmatch(name) for pattern in (_ID, _COUNTER, _ISSUED))


def hints_at_people(name: str) -> bool:
    """Tell whether it is named as a key, or as people are."""
    return hints_at_key(name) or bool(_PERSON.fullmatch(name))
