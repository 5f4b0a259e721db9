"""The base of the generated models, which makes pydantic agree with JSON Schema."""

from decimal import Decimal
from typing import Any

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

_MAX_FLOAT_MAGNITUDE = 10**300


class Model(BaseModel):
    """An object of the format. Nothing is coerced, and errors never quote a value."""

    model_config = ConfigDict(strict=True, extra="allow", hide_input_in_errors=True)

    @model_validator(mode="wrap")
    @classmethod
    def _keep_unknown_fields(cls, fields: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        # pydantic rejects a key with a lone surrogate, so unknown fields bypass it.
        if not isinstance(fields, dict):
            return handler(fields)
        unknown = dict(fields)
        model = handler({key: unknown.pop(key) for key in cls.model_fields if key in unknown})
        model.model_extra.update(unknown)
        return model

    @field_validator("*", mode="wrap")
    @classmethod
    def _validate_field(
        cls, value: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        if value is None and cls.is_optional(info.field_name or ""):
            raise ValueError("the field may be absent, but must not be null")
        if type(value) not in (int, float, Decimal):
            return handler(value)
        checked = handler(_get_validation_proxy(value))
        return checked if checked == value else value

    @classmethod
    def is_optional(cls, key: str) -> bool:
        """Whether `key` is a known field for which `None` means absent."""
        return key in cls.model_fields and not cls.model_fields[key].is_required()


def _get_validation_proxy(number: float | Decimal) -> float:
    """Returns a value that pydantic classifies as JSON Schema does `number`: 1.0 is an integer."""
    exact = Decimal(number)
    if exact != exact.to_integral_value():
        return 0.5
    return int(number) if -_MAX_FLOAT_MAGNITUDE < number < _MAX_FLOAT_MAGNITUDE else 0
