"""What a column's heading suggests that it holds. The readers check each suggestion against the data."""

import re

_ID = r"id|ids|uid|code|key|uri|iri|number|no"
_CLASS = r"name|class|label|category|cat|term|node|concept|synset|topic|type|title|tag|genre|group|taxon"
_KIND = rf"(?: ?(?:{_ID}|{_CLASS})){{0,3}}"
_ABOVE = r"parents?|super|broader|is ?a|hypernyms?|sub ?class ?of"
_BELOW = r"child|sub|narrower|hyponym"
_RANKS = (
    r"domain|kingdom|phylum|class|order|family|genus|species|continent|region|country|state|city|"
    r"department|division|sector|industry|segment|section|chapter|aisle|coarse|fine|"
    r"category|topic|type|genre|group"
)

_PARENT = re.compile(rf"(?:{_ABOVE})({_KIND}) ?\d?")
_LOOSE_PARENT = re.compile(r"(.{0,40}?)\bparents?\b(.{0,40})")
_CHILD = re.compile(rf"(?:{_BELOW})({_KIND})")
_NAMES_A_CLASS = re.compile(rf"children|(.{{0,40}} )?(?:{_ID}|{_CLASS}){_KIND}")
_LINK_END = re.compile(rf"(?:source|target|src|dst|from|to|head|tail){_KIND}")
_RELATION = re.compile(r"rel|relation(ship)?( type)?|predicate|(link|edge) type")
_PATH = re.compile(rf"(?:(?:{_CLASS}|full) ?)?(path|breadcrumbs?|taxonomy|hierarchy|lineage)")
_NUMBERED_LEVEL = re.compile(rf"{_KIND} ?(?:level|lvl|tier|depth|l|category|cat) ?(\d{{1,2}}){_KIND}")
_NAMED_LEVEL = re.compile(rf"(?:main |top )?((?:sub ?){{0,4}})(?:{_RANKS}){_KIND}")
_INDEX = re.compile(r"|index|unnamed 0")


def words(heading: str) -> str:
    """`parent id` for `ParentID`, `parent_id` and `# Parent ID`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:100]).lower()))


def is_parent(heading: str) -> bool:
    return bool(_PARENT.fullmatch(words(heading)))


def mentions_parent(heading: str) -> bool:
    return is_parent(heading) or bool(_LOOSE_PARENT.fullmatch(words(heading)))


def is_child(heading: str) -> bool:
    return bool(_CHILD.fullmatch(words(heading)))


def names_a_class(heading: str) -> bool:
    """Such as `Unique ID`, `name` or `category`."""
    return bool(_NAMES_A_CLASS.fullmatch(words(heading))) and not mentions_parent(heading)


def are_counterparts(child: str, parent: str) -> bool:
    """Such as `tax_id` or `child_tax_id`, and `parent_tax_id`."""
    below, above = _CHILD.fullmatch(words(child)), _PARENT.fullmatch(words(parent))
    above = above or _LOOSE_PARENT.fullmatch(words(parent))
    kind = (below[1] if below else words(child)).replace(" ", "")
    return bool(above and kind and kind == "".join(above.groups()).replace(" ", ""))


def is_link_end(heading: str) -> bool:
    """Such as `source` and `target`, which do not tell which is above."""
    return bool(_LINK_END.fullmatch(words(heading)))


def is_relation(heading: str) -> bool:
    return bool(_RELATION.fullmatch(words(heading)))


def is_path(heading: str) -> bool:
    return bool(_PATH.fullmatch(words(heading)))


def is_index(heading: str) -> bool:
    """The heading that pandas and R give to row numbers."""
    return bool(_INDEX.fullmatch(words(heading)))


def level_number(heading: str) -> int | None:
    """2 for `Tier 2`."""
    match = _NUMBERED_LEVEL.fullmatch(words(heading))
    return int(match[1]) if match else None


def subdivisions(heading: str) -> int | None:
    """0 for `category` or `genus`, and 2 for `sub-subcategory`. None for what names no level."""
    match = _NAMED_LEVEL.fullmatch(words(heading))
    return match[1].count("sub") if match else None


def is_known(heading: str) -> bool:
    tests = (mentions_parent, is_child, names_a_class, is_link_end, is_relation, is_path)
    is_level = level_number(heading) is not None or subdivisions(heading) is not None
    return is_level or any(test(heading) for test in tests)
