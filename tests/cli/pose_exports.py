"""Scenes with keypoints, as labelling tools write them.

An object is (name, x1, y1, x2, y2, points), whose points are {name: (x, y, visibility)} and not absent.
"""

import json
import random
from xml.sax.saxutils import escape

from made_data import Scene, put, scenes, shape, write_coco, write_yolo
from tool_exports import (
    HEIGHT,
    WIDTH,
    element,
    studio_box,
    studio_result,
    write_cvat_shapes,
    write_labelme_shapes,
    write_studio_results,
)

POINTS = {"ball": [], "kite": ["top", "knot", "tail", "bow"], "pin": ["head", "tip"]}
EDGES = {"kite": [[1, 2], [2, 3]], "pin": [[1, 2]]}


def posed_scenes(seed=0, hides=True):
    """Any point may be absent, and so may all of an object's."""
    rng = random.Random(seed)
    made = scenes(seed, list(POINTS), [("train", 18), ("val", 6)])
    for scene in made:
        for index, (name, x1, y1, x2, y2) in enumerate(scene.objects):
            points = {
                point: (rng.randint(4 * x1, 4 * x2) / 4, rng.randint(4 * y1, 4 * y2) / 4, rng.randint(2 - hides, 2))
                for point in POINTS[name]
                if rng.random() < 0.7
            }
            scene.objects[index] += (points,)
    return made


def boxes_of(made):
    return [Scene(scene.split, scene.stem, [item[:5] for item in scene.objects]) for scene in made]


def write_coco_poses(root, made, **layout):
    """Val lists the points backwards."""

    def add_points(split, document):
        orders = {name: points[:: -1 if split == "val" else 1] for name, points in POINTS.items()}
        objects = [item for scene in made if scene.split == split for item in scene.objects]
        for annotation, (name, *_, points) in zip(document["annotations"], objects, strict=True):
            annotation["keypoints"] = [value for point in orders[name] for value in points.get(point, (7, 7, 0))]
            annotation["num_keypoints"] = len(points)
        for category in document["categories"]:
            name = category["name"]
            edges = [[orders[name].index(POINTS[name][end - 1]) + 1 for end in edge] for edge in EDGES.get(name, [])]
            category |= {"keypoints": orders[name], "skeleton": edges}

    return write_coco(root, boxes_of(made), add_points, **layout)


def write_yolo_poses(root, made, values=3):
    write_yolo(root, boxes_of(made))
    absent = (0.5 * WIDTH, 0.5 * HEIGHT, 0) if values == 3 else (-WIDTH, -HEIGHT, 0)
    for scene in made:
        file = root / "labels" / scene.split / f"{scene.stem}.txt"
        rows = file.read_text().splitlines()
        for index, (name, *_, points) in enumerate(scene.objects):
            for x, y, visibility in (points.get(point, absent) for point in [*POINTS[name], *"...."][:4]):
                rows[index] += f" {x / WIDTH:.6f} {y / HEIGHT:.6f}" + f" {visibility}" * (values == 3)
        put(file, "\n".join(rows) + "\n")
    names = "".join(f"  {index}: {json.dumps(points)}\n" for index, points in enumerate(POINTS.values()) if points)
    put(root / "data.yaml", (root / "data.yaml").read_text() + f"kpt_shape: [4, {values}]\nkpt_names:\n{names}")
    return root


def cvat_skeleton(name, points, **attributes):
    joints = ""
    for point in POINTS[name]:
        x, y, visibility = points.get(point, (3, 3, 0))
        joints += element(
            "points", label=point, points=f"{x},{y}", outside=int(visibility == 0), occluded=int(visibility == 1)
        )
    return element("skeleton", joints, **attributes)


def cvat_skeleton_labels(suffix=""):
    """The nodes are numbered in another order than the joints."""
    labels = ""
    for name, edges in EDGES.items():
        svg = "".join(element("line", **{"data-node-from": 9 - a, "data-node-to": 9 - b}) for a, b in edges)
        for index, point in enumerate(POINTS[name], 1):
            svg += element("circle", **{"data-node-id": 9 - index, "data-label-name": point})
        labels += f"<label><name>{name}{suffix}</name><type>skeleton</type><svg>{escape(svg)}</svg></label>"
        for point in POINTS[name]:
            labels += f"<label><name>{point}</name><type>points</type><parent>{name}{suffix}</parent></label>"
    return f"<meta><task><labels>{labels}</labels></task></meta>"


def write_cvat_poses(root, made):
    def shapes_of(group, item):
        name, x1, y1, x2, y2, points = item
        skeleton = cvat_skeleton(name, points, label=f"{name} joints", group_id=group) if POINTS[name] else ""
        return skeleton + element("box", label=name, xtl=x1, ytl=y1, xbr=x2, ybr=y2, group_id=group)

    return write_cvat_shapes(root, made, shapes_of, cvat_skeleton_labels(" joints"))


def write_studio_poses(root, made, grouped=True):
    def results_of(index, item):
        for point, (x, y, _) in item[5].items():
            result = studio_result("keypointlabels", point, x=100 * x / WIDTH, y=100 * y / HEIGHT, width=0.3)
            yield result | {"id": f"{point}{index}"} | ({"parentID": f"box{index}"} if grouped else {})
        yield studio_box(*item[:5]) | {"id": f"box{index}"}

    return write_studio_results(root, made, results_of)


def write_labelme_poses(root, made, grouped=True):
    def shapes_of(index, item):
        name, x1, y1, x2, y2, points = item
        group = index if grouped else None
        for point, (x, y, visibility) in points.items():
            yield shape(point, "point", [[x, y]], group_id=group, difficult=visibility == 1)
        yield shape(name, "rectangle", [[x1, y1], [x2, y2]], group_id=group)

    return write_labelme_shapes(root, made, shapes_of)


POSE_EXPORTS = {
    "coco": write_coco_poses,
    "yolo": write_yolo_poses,
    "cvat": write_cvat_poses,
    "label-studio": write_studio_poses,
    "labelme": write_labelme_poses,
}
