"""Made-up documents: a register with a page for each boat, and a report with a section for each subject."""

import random
from dataclasses import dataclass
from pathlib import Path

from support.documents import filler, write_pdf

BOATS = (
    "Kittiwake", "Marigold", "Petrel", "Halcyon", "Juniper", "Osprey", "Tamarind", "Curlew", "Bramble", "Sirocco",
    "Fulmar", "Larkspur", "Mistral", "Gannet", "Primrose", "Zephyr", "Dunlin", "Foxglove", "Corsair", "Avocet",
    "Samphire", "Valiant", "Plover", "Heather", "Meridian", "Redshank", "Clover", "Nomad", "Whimbrel", "Sorrel",
    "Aurora", "Puffin", "Teasel", "Calypso", "Skylark", "Yarrow", "Orion", "Merlin", "Campion", "Solstice",
)  # fmt: skip
FIRST_NAMES = ("Ada", "Boris", "Carla", "Dev", "Elin", "Femi", "Greta", "Hugo", "Ines", "Jonas", "Kaito", "Lena")
SURNAMES = ("Okafor", "Lindqvist", "Marchetti", "Novak", "Petrov", "Quill", "Rahman", "Sandoval", "Tanaka", "Ulrich")
_PORTS = ("Arbroath", "Bergen", "Cadiz", "Dieppe", "Esbjerg", "Falmouth", "Galway", "Hamburg", "Kinsale", "Lerwick")


@dataclass(frozen=True)
class Boat:
    name: str
    facts: dict[str, str]  # by their kind
    page: str


def _boat(name: str, others: list[str], rng: random.Random, filler_sentences: int) -> Boat:
    facts = {
        "port": rng.choice(_PORTS),
        "skipper": rng.choice(SURNAMES),
        "fee": str(rng.randrange(1200, 9000)),
        "tank": str(rng.randrange(110, 990)),
    }
    sentences = [
        f"The {name} was built at a small yard in {facts['port']} and came here by road.",
        f"The skipper of the {name} is {rng.choice(FIRST_NAMES)} {facts['skipper']}, who lives near the quay.",
        f"The owners of the {name} pay a mooring fee of {facts['fee']} pounds each year.",
        f"The fuel tank of the {name} holds {facts['tank']} litres of diesel when it is full.",
        f"In winter she lies between the {others[0]} and the {others[1]}.",
        f"She once towed the {others[2]} home in fog.",
        *(filler(rng.random(), 1) for _ in range(filler_sentences)),
    ]
    rng.shuffle(sentences)
    return Boat(name, facts, " ".join((f"This entry describes the {name}.", *sentences)))


def register(rng: random.Random, filler_sentences: int) -> list[Boat]:
    """Each boat is also named on about three other pages, so that a search has to choose."""
    names = rng.sample(BOATS, len(BOATS))
    return [_boat(name, rng.sample([one for one in names if one != name], 3), rng, filler_sentences) for name in names]


def write_register(boats: list[Boat], folder: Path) -> Path:
    path: Path = write_pdf(folder / "register.pdf", *(boat.page for boat in boats))
    return path


# A subject, some things that belong to it, and a pattern for its name in English, German, Spanish and French.
SUBJECTS = (
    ("beekeeping", "hives, frames, smokers", r"\bbee|biene|imker|apic|abeja|abeille|colmena|ruche"),
    ("the library", "shelves, catalogues, reading desks", "librar|biblio|bucherei"),
    ("the swimming pool", "lanes, filters, changing rooms", "swim|pool|schwimm|piscin"),
    ("the cemetery", "headstones, paths, gates", "cemeter|friedh|cementer|cimeti"),
    ("street lighting", "lamp posts, timers, cables", "lighting|beleucht|alumbrado|ilumina|eclairage"),
    ("the orchard", "apple trees, ladders, presses", "orchard|obst|huert|verger|frutal"),
    ("recycling", "bins, lorries, sorting belts", "recycl|recicl"),
    ("the museum", "showcases, labels, storerooms", "muse"),
    ("the fire brigade", "hoses, helmets, sirens", "fire|feuerwehr|bombero|pompier|incendi"),
    ("the ferry", "ramps, tickets, life rafts", "ferr[yi]|fahre|transbordador|\\bbac\\b|traversier"),
    ("the theatre", "curtains, seats, costumes", "theat|teatr"),
    ("the school", "classrooms, blackboards, timetables", "school|schul|escuela|escolar|ecole|colegio"),
    ("the market", "stalls, awnings, scales", "market|markt|mercado|marche"),
    ("the bridge", "railings, piers, joints", "bridge|brucke|puente|\\bpont"),
    ("the hospital", "wards, beds, ambulances", "hospital|krankenh|hopital"),
    ("the forest", "trails, saplings, fences", "forest|wald|forst|bosque|foret"),
    ("the airport", "runways, hangars, beacons", "airport|flugh|aeropuerto|aeroport"),
    ("the windmill", "sails, millstones, gears", "windmill|muhle|molino|moulin"),
)
_FRAMES = (
    "Spending on {subject} came to {n} pounds in {month}, mostly for the {thing}.",
    "{name} inspected the {thing} in {month} and found {k} faults, all of them minor.",
    "Residents sent {k} letters about {subject}, and most of them asked about the {thing}.",
    "A contractor offered to renew the {thing} for {n} pounds, but no decision was taken.",
    "The staff who look after {subject} worked {k} extra days in {month}.",
    "After a storm in {month} the {thing} needed repairs, which took {k} days.",
    "{name} told the meeting that the {thing} should last another {k} years.",
    "A grant of {n} pounds for {subject} was promised in {month} and has since been paid.",
)
_MONTHS = ("January", "March", "April", "June", "July", "September", "October", "December")


def section(number: int, subject: str, things: str, rng: random.Random, sentences: int) -> str:
    def sentence() -> str:
        return rng.choice(_FRAMES).format(
            subject=subject,
            thing=rng.choice(things.split(", ")),
            n=rng.randrange(200, 9000),
            k=rng.randrange(2, 30),
            month=rng.choice(_MONTHS),
            name=f"{rng.choice(FIRST_NAMES)} {rng.choice(SURNAMES)}",
        )

    return " ".join((f"Section {number}. This section reports on {subject}.", *(sentence() for _ in range(sentences))))
