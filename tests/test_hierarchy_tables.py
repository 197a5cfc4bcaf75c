"""Hierarchies in tables. In a file's text, ` / ` separates lines."""

import random

import pytest
from samples import read

from semc.errors import InputError

ANIMALS = {("Pets", "Animals"), ("Dogs", "Pets"), ("Cats", "Pets"), ("Birds", "Animals")}
CHAIN = {("2", "1"), ("3", "2")}
FLAT = {("Dog", "Animal"), ("Cat", "Animal")}


def table(folder, text, name="a.csv", **options):
    return read(folder, name, text.replace(" / ", "\n") + "\n", **options)


def links(source):
    names = source.theory.signature.outputs
    found = {(names[-child - 1], names[parent - 1]) for child, parent in source.theory.clauses}
    assert set(names) == {name for link in found for name in link}
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Unique ID,Parent,Name / 1,,Sport / 2,1,Racing / 3,2,Rally", CHAIN),
        ("Ids,,,Tiers, / Unique ID,Parent,Name,Tier 1,Tier 2 / 1,,A,A, / 2,1,B,A,B / 3,2,C,A,B", CHAIN),
        ("id,name,parent / 1,Animal, / 2,Dog,Animal / 3,Cat,Animal", FLAT),
        ("id,name,parent / 1,Dog,Animal / 2,Cat,Animal", FLAT),
        ("id,parent_id / 1, / 2,1.0 / 3,1.0 / 4,2.0", {("2", "1"), ("3", "1"), ("4", "2")}),
        (",id,parent_id,depth / 0,1,,0 / 1,2,1.0,1 / 2,3,2.0,2", CHAIN),
        ("id,parent_id,name,parent_name / 1,0,a, / 2,1,b,a / 3,2,c,b", CHAIN),
        ("id,parent / 1, / 2,1E+00 / 3,2E+00", CHAIN),
        ("id,parent / 01, / 02,1.0", {("02", "01")}),
        ("child,parent / 1.0,1 / 1.1,1", {("1.0", "1"), ("1.1", "1")}),
        ("1,,Sport / 2,1,Racing / 3,2,Rally", CHAIN),
        ("child,parent / World, / NA,World / USA,NA", {("NA", "World"), ("USA", "NA")}),
        ("child,parent / Animal,NA / Dog,Animal / Cat,Animal", FLAT),
        ("category,subcategory / Animal,Dog / Animal,Cat", FLAT),
        ("Subcategory,Category / Dog,Animal / Cat,Animal", FLAT),
        ("# parent,child / Animal,Dog / Animal,Cat", FLAT),
        ("0,1 / Dog,Animal / Cat,Animal", FLAT),
        ("source,target,weight / Dog,Animal,1 / Cat,Animal,1", FLAT),
        ("Dog is_a Animal / Cat is_a Animal", FLAT),
        ("parent child / Animal Dog / Plant Oak", {("Dog", "Animal"), ("Oak", "Plant")}),
        ("Dog  Animal / Cat Animal", FLAT),
        ("node,parents / a, / b, / c,a|b", {("c", "a"), ("c", "b")}),
        ("child,parent1,parent2 / c,a,b", {("c", "a"), ("c", "b")}),
        ("Animals Pets / Pets Dogs / Pets Cats / Animals Birds", ANIMALS),
        ("Pets;Animals;0,5 / Dogs;Pets;0,25 / Cats;Pets;1 / Birds;Animals;1", ANIMALS),
        ("Animals > Pets > Dogs / Animals > Pets > Cats / Animals > Birds", ANIMALS),
        ("Animals/Pets/Dogs / Animals/Pets/Cats / Animals/Birds", ANIMALS),
        ("id,path / 7,Animals>Pets>Dogs / 8,Animals>Pets>Cats / 9,Animals>Birds", ANIMALS),
        ("# Version: 2021 / 1 - Food, Drink / 23 - Food, Drink > Tea", {("Tea", "Food, Drink")}),
        ("Level 1,Level 2,Level 3 / Animals,Pets,Dogs / Animals,Pets,Cats / Animals,Birds,", ANIMALS),
        ("Animals,Pets,Dogs / Animals,Pets,Cats / Animals,Birds,", ANIMALS),
        ("species,genus,family / Dogs,Pets,Animals / Cats,Pets,Animals / ,Birds,Animals", ANIMALS),
        ("Animals,, / ,Pets, / ,,Dogs / ,,Cats / ,Birds,", ANIMALS),
        ("A > Other / B > Other", {("A > Other", "A"), ("B > Other", "B")}),
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_tables_give_their_links(tmp_path, text, expected, name):
    assert links(table(tmp_path, text, name)) == expected


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("Animal,Dog / Animal,Cat", "--parent-column 1", {"parent_column": 1}, FLAT),
        ("beast,kind / Dog,Animal / Cat,Animal", "--header", {"header": True}, FLAT),
        ("Oak,Tree / Dog,Animal / Cat,Animal", "--no-header", {"header": False}, FLAT | {("Oak", "Tree")}),
        ("id,code,parent / 1,3, / 2,1,1 / 3,2,2", "--child-column", {"child_column": "id"}, CHAIN),
        (
            "Animal,Dog,barks / Animal,Cat,purrs",
            "--layout",
            {"child_column": "2", "parent_column": "1"},
            FLAT,
        ),
        ("category,subcategory / 1,2 / 2,3", "--layout edges", {"layout": "edges"}, CHAIN),
        ("1 > 2 / 2 > 3", "--layout edges", {"separator": ">", "parent_column": 1}, CHAIN),
        ("Animal~Dog / Animal~Cat", "--path-separator", {"path_separator": "~"}, FLAT),
    ],
)
def test_two_readings_are_refused_with_the_option_that_settles_them(
    tmp_path, text, message, options, expected
):
    with pytest.raises(InputError, match=message):
        table(tmp_path, text)
    assert links(table(tmp_path, text, **options)) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("Unique ID,Parent,Name / 1,,A / 2,2,B", {}, "line 3: '2' is its own parent"),
        ("id,parent / 1, / 2,1 / 3,#REF!", {}, "line 4, column 2: the ids are numbers"),
        ("beast,kind / Dog,Animal", {}, "--header"),
        ("child,parent / USA,NA / France,EU", {}, "'NA' may be a class"),
        ("child,relation,parent / a,is_a,b / c,has_part,b", {}, "several relations"),
        ("child,parent / a,b", {"child_column": "chld"}, "did you mean 'child'"),
        ("child,parent / a,b", {"parent_column": 3}, "1 to 2"),
        ("child,parent / a,b", {"layout": "edges", "path_separator": "/"}, "does not apply"),
        ("logic,ml,nesy / 0.2,0.5,0.9 / 0.1,0.7,0.3", {}, "cannot tell which columns"),
    ],
)
def test_faults_are_named(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, text, **options)


@pytest.mark.parametrize("seed", range(20))
def test_a_random_tree_reads_alike_in_every_layout(tmp_path, seed):
    rng = random.Random(seed)
    paths = [["top"]]
    for number in range(30):
        paths.append([*rng.choice(paths), f"c{number}"])
    pairs = [(path[-1], path[-2]) for path in paths[1:]]
    rng.shuffle(pairs)
    separator, depth = rng.choice(",;\t| "), max(map(len, paths))
    layouts = [
        [separator.join(pair) for pair in pairs],
        [separator.join(pair[::-1]) for pair in pairs],
        [separator.join([*pair[::-1], "0.5"]) for pair in pairs],
        [" > ".join(path) for path in paths],
        [",".join(path + [""] * (depth - len(path))) for path in paths],
    ]
    for lines in layouts:
        assert links(table(tmp_path, " / ".join(lines))) == set(pairs)


def test_a_column_after_the_levels_is_noted_and_can_be_made_one(tmp_path):
    text = "category,subcategory,item / Animals,Pets,Dogs / Animals,Pets,Cats / Animals,Birds,"
    assert "--layout levels --child-column 3" in table(tmp_path, text).notes[0]
    assert links(table(tmp_path, text, layout="levels", child_column=3)) == ANIMALS
