"""Pydantic bases, and validation errors put into words."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from hexad.errors import BadInput, unknown

# A string that JSON may give as a whole number or a boolean, such as a chromosome's name.
Text = Annotated[str, BeforeValidator(lambda x: str(x) if isinstance(x, int) else x)]


class Schema(BaseModel):
    """The base of a task's input and of other checked data. It refuses NaN and infinity."""

    # Validators are built at first use: a command should not pay for those that it never needs.
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)


class Options(Schema):
    """Options of a task or a recipe. Unknown names are refused, since they are usually typos."""

    model_config = ConfigDict(frozen=True)

    @classmethod
    def parse(cls, given: Mapping[str, Any], *, local: bool = False) -> Self:
        """Check the `given` options, raising `BadInput`.

        Only `local` ones, which this machine's user gave, may name files.
        """
        for name in given:
            if name not in cls.model_fields:
                raise BadInput(unknown("option", name, cls.model_fields))
        try:
            return cls.model_validate(given, context={"local": local})
        except ValidationError as error:
            raise BadInput(f"option {explain(error)}") from None


def explain(error: ValidationError) -> str:
    """The problems without the offending values, which may be a chromosome long."""
    problems = []
    for problem in error.errors(include_url=False, include_input=False)[:5]:
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "missing":
            message = "it is missing or empty; fill it in"
        problems.append(": ".join(filter(None, [".".join(map(str, problem["loc"])), message])))
    return "; ".join(problems)


def plain_type(field: Mapping[str, Any]) -> str | None:
    """A JSON Schema field's type if it holds one number, string or boolean (or null), else None."""
    types = {choice.get("type") for choice in field.get("anyOf", [field])} - {"null"}
    kind = types.pop() if len(types) == 1 else None
    return kind if kind in ("string", "number", "integer", "boolean") else None
