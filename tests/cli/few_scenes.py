"""Six scenes, for the tests that nothing is misread in silence."""

from made_data import put, scenes

FEW = scenes(counts=[("train", 4), ("val", 2)])
UNSPLIT = [type(scene)("train", scene.stem, scene.objects) for scene in FEW]


def excerpts(result, code):
    return [example.get("excerpt", "") for example in result.diagnostic(code)["examples"]]


def edit_all(root, pattern, change):
    for file in root.rglob(pattern):
        put(file, change(file.read_text()))
