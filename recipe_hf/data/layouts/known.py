"""Telling a row's layout from its columns."""

from collections.abc import Set

from . import allrecipes, epicurious, foodcom, foodcom_raw, mealie, paprika, recipe1m, recipenlg, schema_org, tandoor
from .layout import Layout

USUAL = Layout("usual column names")
LAYOUTS = (
    foodcom.LAYOUT,
    foodcom_raw.LAYOUT,
    recipenlg.LAYOUT,
    recipe1m.LAYOUT,
    allrecipes.JOINED,
    allrecipes.STRUCTURED,
    epicurious.LAYOUT,
    mealie.LAYOUT,
    tandoor.LAYOUT,
    paprika.LAYOUT,
    schema_org.NEXTCLOUD,
    schema_org.LAYOUT,
)


def layout_for(keys: Set[str]) -> Layout:
    return next((layout for layout in LAYOUTS if keys >= set(layout.signature)), USUAL)
