"""The roles that a pump's signals can have."""

from collections.abc import Iterable, Mapping, Sequence

from dutypoint_edge.errors import InputError

ROLES = ("speed", "head", "flow", "power", "torque")


def parse_roles(pairs: Iterable[str]) -> dict[str, str]:
    """Read pairs such as `head=dp`. A role alone means the signal of that name."""
    roles: dict[str, str] = {}
    for pair in pairs:
        role, _, name = (part.strip() for part in pair.partition("="))
        if role.casefold() in roles:
            raise InputError(f"The role {role} is given twice. Give each role one signal.")
        roles[role.casefold()] = name or role
    return roles


def checked_roles(
    roles: Mapping[str, str], inputs: Sequence[str], outputs: Sequence[str]
) -> dict[str, str]:
    """The roles in their usual order, with each signal spelled as the model spells it."""
    names = (*inputs, *outputs)
    spelling = {name.casefold(): name for name in names} | {name: name for name in names}
    found = {}
    for role, name in roles.items():
        if role not in ROLES:
            raise InputError(
                f"{role} is not a pump's role. Write ROLE=SIGNAL with the roles {', '.join(ROLES)}."
            )
        found[role] = spelling.get(name) or spelling.get(name.casefold(), "")
        if not found[role]:
            raise InputError(
                f"The {role} cannot be {name}: the inputs and outputs are {', '.join(names)}."
            )
    if len(set(found.values())) < len(found):
        raise InputError("One signal has two roles. Give each role a signal of its own.")
    if found and not any(name in outputs for role, name in found.items() if role != "speed"):
        raise InputError(
            "No output has a role, so no pump fault could show. Say which output is the head, "
            "flow, power or torque."
        )
    return {role: found[role] for role in ROLES if role in found}
