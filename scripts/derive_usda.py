"""Derive the packaged food table from the files of USDA's Standard Reference, release 28."""

import argparse
import csv
import gzip
import json
from collections.abc import Iterator
from pathlib import Path

from recipe_hf.data.usda.table import TABLE_PATH, Food, Portion

NUTRIMENT_BY_CODE = {
    "208": "calories",
    "203": "protein_g",
    "204": "fat_g",
    "205": "carbs_g",
    "269": "sugar_g",
    "291": "fiber_g",
    "606": "saturated_fat_g",
    "307": "sodium_mg",
    "601": "cholesterol_mg",
    "301": "calcium_mg",
    "303": "iron_mg",
    "306": "potassium_mg",
    "401": "vitamin_c_mg",
}


def read_rows(folder: Path, name: str) -> Iterator[list[str]]:
    for path, opener in ((folder / f"{name}.txt", open), (folder / f"{name}.txt.gz", gzip.open)):
        if path.is_file():
            with opener(path, "rt", encoding="cp1252", newline="") as lines:
                yield from filter(None, csv.reader(lines, delimiter="^", quotechar="~"))
            return
    raise SystemExit(f"{folder} has no {name}.txt or {name}.txt.gz. Give the folder of SR28's ASCII files.")


def derive_foods(folder: Path) -> list[Food]:
    groups = {row[0]: row[1] for row in read_rows(folder, "FD_GROUP")}
    foods = {
        number: Food(number, description.strip(), groups[group], float(refuse or 0) / 100, {}, [])
        for number, group, description, _, _, _, _, _, refuse, *_ in read_rows(folder, "FOOD_DES")
    }
    for number, code, value, *_ in read_rows(folder, "NUT_DATA"):
        if code in NUTRIMENT_BY_CODE and value:
            foods[number].nutriments[NUTRIMENT_BY_CODE[code]] = float(value)
    for number, _, count, measure, grams, *_ in read_rows(folder, "WEIGHT"):
        if float(count) > 0:
            foods[number].portions.append(Portion(measure.strip(), round(float(grams) / float(count), 3)))
    return [foods[number] for number in sorted(foods)]


def write_table(foods: list[Food], path: Path) -> None:
    lines = "".join(json.dumps(food._asdict(), separators=(",", ":")) + "\n" for food in foods)
    path.write_bytes(gzip.compress(lines.encode(), mtime=0))  # no timestamp, so reruns give the same bytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds FOOD_DES, FD_GROUP, NUT_DATA and WEIGHT, gzipped or not")
    parser.add_argument("--output", type=Path, default=TABLE_PATH, help="default: the table in the package")
    arguments = parser.parse_args()
    foods = derive_foods(arguments.folder)
    write_table(foods, arguments.output)
    print(f"Wrote {len(foods):,} foods to {arguments.output}")


if __name__ == "__main__":
    main()
