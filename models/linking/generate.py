"""Write the synthetic corpus beside this file: python generate.py"""

import json
import random
from pathlib import Path
from typing import Any

# Each name has the entity that it means here, and one that a linker may mistake it for.
PLACES = {
    "Paris": "Paris_(Texas)",
    "Georgia": "Georgia_(state)",
    "New York": "New_York_(magazine)",
    "Santiago": "Santiago_(Cuba)",
    "Cape Town": "Cape_Town_(film)",
    "Zürich": "Zürich_(canton)",
    "Perth": "Perth_(Scotland)",
    "Rio Grande": "Rio_Grande_(city)",
}
BODIES = {
    "NASA": "Nasa_(plant)",
    "WHO": "The_Who",
    "CERN": "CERN_(server)",
    "ESA": "Esa_(name)",
    "UNESCO": "UNESCO_(magazine)",
}
TOPICS = {
    "rain": "Rain_(song)",
    "jazz": "Jazz_(novel)",
    "football": "Football_(ball)",
    "copper": "Copper_(colour)",
    "wheat": "Wheat_(band)",
}
TEMPLATES = {
    "news": [
        "Officials from {body} met in {place} on Monday to discuss {topic} and next year's budget.",
        "A report by {body} finds that {topic} matters more in {place} than it does in {place}.",
        "Talks between {body} and {body} will resume in {place}, a statement said on Friday.",
    ],
    "post": [
        "so much {topic} in #{place} today 🙂 @news",
        "🎉 {body} is coming to {place} #wow",
        "#{body} says {topic} is back lol",
    ],
}
# The chance of finding a mention and linking it rightly, by the kind of text or of mention.
SKILLS = {
    "newswire": {"news": 0.9, "post": 0.3, "topic": 0.1},
    "social": {"news": 0.45, "post": 0.9, "topic": 0.3},
    "concepts": {"news": 0.45, "post": 0.45, "topic": 0.9},
    "frequent": {"news": 0.6, "post": 0.6, "topic": 0.4},
}
NAMES = {"place": PLACES, "body": BODIES, "topic": TOPICS}


def mention(start: int, end: int, entity: str | None) -> dict[str, Any]:
    return {"start": start, "end": end, "entity": entity}


def document(name: str, chance: random.Random) -> dict[str, Any]:
    genre = chance.choice(list(TEMPLATES))
    text, gold = "", []
    experts: dict[str, list[dict[str, Any]]] = {linker: [] for linker in SKILLS}
    for index, part in enumerate(chance.choice(TEMPLATES[genre]).replace("}", "{").split("{")):
        if index % 2 == 0:
            text += part
            continue
        surface, mistaken = chance.choice(list(NAMES[part].items()))
        start, text = len(text), text + surface
        entity = surface[0].upper() + surface[1:].replace(" ", "_")
        gold.append(mention(start, len(text), entity))
        for linker, skills in SKILLS.items():
            if chance.random() < skills["topic" if part == "topic" else genre]:
                experts[linker].append(gold[-1])
            elif chance.random() < 0.5:
                experts[linker].append(mention(start, len(text), chance.choice([mistaken, None])))
    for day in ("Monday", "Friday", "today"):
        for linker in ("concepts", "frequent"):
            if day in text and chance.random() < 0.6:
                experts[linker].append(mention(text.index(day), text.index(day) + len(day), day))
    for mentions in experts.values():
        mentions.sort(key=lambda found: found["start"])
    return {"id": name, "text": text, "gold": gold, "experts": experts}


def write(path: Path, documents: list[dict[str, Any]]) -> None:
    lines = [json.dumps(record, ensure_ascii=False) + "\n" for record in documents]
    path.write_text("".join(lines), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    generator = random.Random(0)
    distinct: dict[str, dict[str, Any]] = {}
    while len(distinct) < 63:
        drawn = document(f"synthetic-{len(distinct)}", generator)
        distinct.setdefault(drawn["text"], drawn)
    records = list(distinct.values())
    write(Path(__file__).with_name("synthetic.jsonl"), records[:60])
    unlabelled = [{key: one[key] for key in ("id", "text", "experts")} for one in records[60:]]
    write(Path(__file__).with_name("synthetic-new.jsonl"), unlabelled)
