"""Seeded specs, and small changes to them, drawn from a CRD's schema. A new field is covered without a word here."""

import copy
import re

# Text for the fields whose pattern or meaning rules out plain words. Several spell one value in two ways.
WORDS = ["", "a", "b", "A", "a ", "é<&>"]
SAMPLES = {
    "alias": ["al2023@latest", "al2023@v20261101", "al2@latest", "bottlerocket@v1.52.0", "windows2022@latest"],
    "volumeSize": ["20Gi", "20G", "1024Gi", "1Ti", "1000Gi", "1000G", "1024G", "1T", "2048Gi", "2Ti", "2000G", "2T"],
    "clusterDNS": ["10.0.0.10", "10.0.0.11", "fd00::a"],
    "evictionSoftGracePeriod": ["60s", "1m", "1m0s", "90s", "1.5m", "1m30s", "0", "0s", "1h", "3600000ms"],
}
PATTERNED = ["1Gi", "1024Mi", "1", "1000m", "5%", "5.0%", "111122223333", "444455556666"]
PATTERNED += [f"{kind}-{n}" for kind in ("ami", "subnet", "sg", "cr", "pg") for n in (1, 2)]


class Specs:
    def __init__(self, schema, random):
        self._schema, self._random = schema, random

    def fields(self):
        """The path of every field, with `*` for a list's items and a map's values."""
        return set(_paths(self._schema, ()))

    def draw(self, name):
        """A value for one of the spec's fields. The API server may well refuse it."""
        return self._value(self._schema["properties"][name], (name,))

    def changed(self, spec):
        """A copy that differs in one place, and that place."""
        spec = copy.deepcopy(spec)
        holder, key, schema, path = self._random.choice(list(self._places(spec, self._schema, ())))
        present = holder[key] if isinstance(holder, list) else holder.get(key)
        move = self._random.choice(["draw", "draw", "draw", "absent", "null", "empty", "rearrange"])
        if move == "absent" and present is not None:
            del holder[key]
        elif move == "null" and isinstance(holder, dict):
            holder[key] = None
        elif move == "empty":
            holder[key] = {"object": {}, "array": [], "string": "", "integer": 0, "boolean": False}[schema["type"]]
        elif move == "rearrange" and present and isinstance(present, list):
            holder[key] = self._random.sample(present, len(present)) + present[:1] * self._random.choice([0, 0, 1, 2])
        elif move == "rearrange" and present and isinstance(present, dict):
            holder[key] = dict(reversed(present.items()))
        elif move == "rearrange" and type(present) is int:
            holder[key] = float(present)
        else:
            holder[key] = self._value(schema, path)
        return spec, path

    def _places(self, value, schema, path):
        if isinstance(value, list):
            children = [(index, schema["items"], "*") for index in range(len(value))]
        elif not isinstance(value, dict):
            return
        elif "properties" in schema:
            children = [(name, child, name) for name, child in schema["properties"].items()]
        else:
            children = [(key, schema["additionalProperties"], "*") for key in value]
        for key, child, step in children:
            yield value, key, child, (*path, step)
            yield from self._places(value[key] if isinstance(value, list) else value.get(key), child, (*path, step))

    def _value(self, schema, path):
        random = self._random
        if "enum" in schema:
            return random.choice(schema["enum"])
        match schema["type"]:
            case "boolean":
                return random.random() < 0.5
            case "integer":
                least = schema.get("minimum", 0)
                return random.choice([least, least, least + 1, schema.get("maximum", 58)])
            case "string":
                known = next((SAMPLES[step] for step in reversed(path) if step in SAMPLES), None)
                pool = known or (PATTERNED if "pattern" in schema else WORDS)
                fitting = [text for text in pool if re.search(schema.get("pattern", ""), text)]
                assert fitting, f"add a sample that fits {path}"
                return random.choice(fitting)
            case "array":
                return [self._value(schema["items"], (*path, "*")) for _ in range(random.choice([0, 1, 1, 2, 2, 3]))]
            case _ if "properties" in schema:
                share = random.choice([0.2, 0.5, 0.8])
                return {
                    name: self._value(child, (*path, name))
                    for name, child in schema["properties"].items()
                    if name in schema.get("required", ()) or random.random() < share
                }
            case _:
                keys = random.sample(_keys_of(schema), random.choice([0, 1, 1, 2]))
                return {key: self._value(schema["additionalProperties"], (*path, "*")) for key in keys}


def _keys_of(schema):
    """A map that takes only certain keys lists them in its first rule."""
    rule = next(iter(schema.get("x-kubernetes-validations", [])), {}).get("rule", "")
    return re.findall(r"'([a-z][\w.-]*)'", rule)[:2] or ["team", "Team", "KeyName"]


def _paths(schema, path):
    inner = schema.get("items") or schema.get("additionalProperties")
    for step, child in (schema.get("properties") or ({"*": inner} if inner else {})).items():
        yield (*path, step)
        yield from _paths(child, (*path, step))
