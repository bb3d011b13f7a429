"""Generated records, told in prose, must come back as JSON with every field intact."""

import json
from itertools import product

from qwenstack.measure.checks.exam import Exam, WrongAnswer
from qwenstack.measure.prose import user
from qwenstack.measure.reply import Json
from qwenstack.plain import parse_json

_RECORDS = 12
_BUDGET = 1400
_NAMES = [
    " ".join(name)
    for name in product(
        ("Ada", "Bruno", "Chiara", "Dmitri", "Elif", "Farid", "Greta", "Hiro"),
        ("Okafor", "Lindqvist", "Moreau", "Tanaka", "Novak", "Silva", "Haddad"),
    )
]
_CITIES = ("Porto", "Graz", "Kyoto", "Accra", "Quito", "Tartu", "Perth", "Leeds")
_WORDINGS = (
    "Order {order}: {customer} of {city} bought {quantity} items for {total:.2f} in all, and {payment}.",
    "{customer}, who lives in {city}, {payment}; the bill for {quantity} items is {total:.2f} (order {order}).",
    "The total of {total:.2f} covers {quantity} items of order {order}, for {customer} in {city}, who {payment}.",
)
_TASK = (
    "Extract every order below, in the same sequence, as one JSON array of objects with the keys "
    "order (integer), customer (string), city (string), quantity (integer), total (number) and paid (boolean). "
    "Answer with the JSON alone.\n\n"
)


async def extraction(exam: Exam) -> str:
    exam.need_context(_BUDGET + 640)
    rng = exam.rng
    for round_number in range(1, exam.rounds + 1):
        records = [
            {
                "order": int(exam.code()),
                "customer": name,
                "city": rng.choice(_CITIES),
                "quantity": rng.randrange(2, 90),
                "total": rng.randrange(1000, 99_999) / 100,
                "paid": rng.random() < 0.5,
            }
            for name in rng.sample(_NAMES, _RECORDS)
        ]
        lines = [
            rng.choice(_WORDINGS).format(**r, payment="has paid" if r["paid"] else "has not paid") for r in records
        ]
        answer = (await exam.ask([user(_TASK + "\n".join(lines))], _BUDGET)).content
        found = parse_json(answer[answer.find("[") : answer.rfind("]") + 1])
        if not isinstance(found, list) or len(found) != _RECORDS:
            raise WrongAnswer(f"In round {round_number} the answer is not a JSON array of {_RECORDS} records.", answer)
        if wrong := _differences(records, found):
            raise WrongAnswer(f"In round {round_number}, {len(wrong)} extracted values are wrong.", "; ".join(wrong))
    return f"{exam.rounds} x {_RECORDS} records, every field right"


def _differences(records: list[Json], found: list[object]) -> list[str]:
    wrong = []
    for number, (record, answer) in enumerate(zip(records, found, strict=True), 1):
        for key, expected in record.items():
            value = answer.get(key) if isinstance(answer, dict) else None
            if value != expected or isinstance(value, bool) != isinstance(expected, bool):
                wrong.append(f"record {number} {key}: {json.dumps(value)} for {json.dumps(expected)}")
    return wrong
