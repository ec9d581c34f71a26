"""What a model's tokens cost. Only the user says, in the settings: a built-in list would age."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

if TYPE_CHECKING:
    from eventlog.details import Request

PerMillion = Annotated[float, Meta(ge=0, le=10**9)]


class Price(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    input: PerMillion
    output: PerMillion
    cache_read: PerMillion | None = None
    cache_write: PerMillion | None = None
    cache_write_1h: PerMillion | None = None  # else that of any write

    def of(self, request: Request) -> float | None:
        """None if it has tokens of a kind that has no price."""
        for_an_hour = request.cache_write_1h_tokens if self.cache_write_1h is not None else 0
        kinds = (
            (request.input_tokens, self.input),
            (request.output_tokens, self.output),
            (request.cache_read_tokens, self.cache_read),
            (request.cache_write_tokens - for_an_hour, self.cache_write),
            (for_an_hour, self.cache_write_1h),
        )
        if any(tokens and price is None for tokens, price in kinds):
            return None
        return sum(tokens * (price or 0) for tokens, price in kinds) / 1_000_000
