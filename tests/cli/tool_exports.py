"""Scenes as labelling tools and public datasets write them. `extra` is more fields for each object."""

import csv
import io
import json
import random
from dataclasses import dataclass
from itertools import groupby
from xml.sax.saxutils import escape, quoteattr

import numpy as np
from made_data import SIZE, Scene, labelme_document, names_in, picture, put, scenes, shape, write_coco, write_yolo
from PIL import Image

WIDTH, HEIGHT = SIZE
NO_FIELDS = {}


def by_split(made):
    return [(split, list(group)) for split, group in groupby(made, lambda scene: scene.split)]


def with_pictures(root, made, folder="{}"):
    for scene in made:
        picture(root / folder.format(scene.split) / f"{scene.stem}.jpg")
    return by_split(made)


def save(file, values):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values).save(file)
    return file


def table(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def element(tag, inside="", **attributes):
    return f"<{tag}{''.join(f' {key}={quoteattr(str(value))}' for key, value in attributes.items())}>{inside}</{tag}>\n"


def cvat_image(name, shapes, **more):
    return element("image", "".join(shapes), id=0, name=name, width=WIDTH, height=HEIGHT, **more)


def write_cvat(root, made, extra=NO_FIELDS):
    with_pictures(root, made, "images/{}")
    images = [
        cvat_image(
            f"{scene.stem}.jpg",
            [
                element("box", label=n, occluded=0, xtl=a, ytl=b, xbr=c, ybr=d, **extra)
                for n, a, b, c, d in scene.objects
            ],
            subset=scene.split.title(),
        )
        for scene in made
    ]
    put(root / "annotations.xml", element("annotations", "<version>1.1</version>" + "".join(images)))
    return root


def studio_result(kind, name, **value):
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    return size | {
        "type": kind,
        "from_name": "label",
        "to_name": "image",
        "value": value | ({kind: [name]} if name else {}),
    }


def studio_task(name, results, **more):
    return {"id": 1, "data": {"image": f"/data/upload/3/a8ff6afc-{name}"}, "annotations": [{"result": results}]} | more


def studio_box(name, x1, y1, x2, y2, **extra):
    across, down = 100 / WIDTH, 100 / HEIGHT
    return studio_result(
        "rectanglelabels", name, x=x1 * across, y=y1 * down, width=(x2 - x1) * across, height=(y2 - y1) * down, **extra
    )


def write_label_studio(root, made, extra=NO_FIELDS):
    for split, group in with_pictures(root, made):
        tasks = [
            studio_task("", [studio_box(*item, **extra) for item in scene.objects], data={"image": f"{scene.stem}.jpg"})
            for scene in group
        ]
        put(root / f"{split}.json", tasks)
    return root


def via_image(name, regions):
    regions = [{"shape_attributes": shape, "region_attributes": attributes} for shape, attributes in regions]
    return {f"{name}123": {"filename": name, "size": 123, "regions": regions, "file_attributes": {}}}


def write_via(root, made, extra=NO_FIELDS):
    for split, group in with_pictures(root, made):
        document = {}
        for scene in group:
            regions = [
                ({"name": "rect", "x": a, "y": b, "width": c - a, "height": d - b}, {"label": n} | extra)
                for n, a, b, c, d in scene.objects
            ]
            document |= via_image(f"{scene.stem}.jpg", regions)
        put(root / split / "via_region_data.json", document)
    return root


def write_createml(root, made, extra=NO_FIELDS):
    def box(name, x1, y1, x2, y2):
        return {
            "label": name,
            "coordinates": {"x": (x1 + x2) / 2, "y": (y1 + y2) / 2, "width": x2 - x1, "height": y2 - y1},
        } | extra

    for split, group in with_pictures(root, made):
        images = [
            {"image": f"{scene.stem}.jpg", "annotations": [box(*item) for item in scene.objects]} for scene in group
        ]
        put(root / split / "_annotations.createml.json", images)
    return root


def vott_asset(scene, extra=NO_FIELDS):
    regions = [
        {
            "id": "r",
            "type": "RECTANGLE",
            "tags": [n],
            "boundingBox": {"left": a, "top": b, "width": c - a, "height": d - b},
        }
        | extra
        for n, a, b, c, d in scene.objects
    ]
    asset = {
        "name": f"{scene.stem}.jpg",
        "path": "file:C:/x.jpg",
        "size": {"width": WIDTH, "height": HEIGHT},
        "state": 2,
        "type": 1,
    }
    return {"asset": asset, "regions": regions, "version": "2.2.0"}


def write_vott(root, made, extra=NO_FIELDS):
    for split, group in with_pictures(root, made):
        put(
            root / split / "pets-export.json",
            {"name": "pets", "assets": {scene.stem: vott_asset(scene, extra) for scene in group}},
        )
    return root


def write_csv(root, made, extra=NO_FIELDS):
    for split, group in with_pictures(root, made):
        header = ["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax", *extra]
        rows = [[f"{scene.stem}.jpg", *SIZE, *item, *extra.values()] for scene in group for item in scene.objects]
        put(root / f"{split}_labels.csv", table([header, *rows]))
    return root


def write_open_images(root, made, extra=NO_FIELDS):
    put(
        root / "annotations/class-descriptions-boxable.csv",
        table([f"/m/{name[:2]}", name] for name in [*names_in(made), "zebra"]),
    )
    for split, group in with_pictures(root, made, "images/{}"):
        header = ["ImageID", "Source", "LabelName", "Confidence", "XMin", "XMax", "YMin", "YMax", "IsOccluded", *extra]
        rows = [
            [scene.stem, "xclick", f"/m/{n[:2]}", 1, a / WIDTH, c / WIDTH, b / HEIGHT, d / HEIGHT, -1, *extra.values()]
            for scene in group
            for n, a, b, c, d in scene.objects
        ]
        put(root / f"annotations/{split}-annotations-bbox.csv", table([header, *rows]))
    return root


def write_kitti(root, made):
    for split, group in with_pictures(root, made, "training/image_2"):
        put(root / "ImageSets" / f"{split}.txt", "".join(f"{scene.stem}\n" for scene in group))
    for scene in made:
        rows = [f"{n} 0.00 0 -10 {a} {b} {c} {d} -1 -1 -1 -1000 -1000 -1000 -10\n" for n, a, b, c, d in scene.objects]
        put(root / "training/label_2" / f"{scene.stem}.txt", "".join(rows))
    return root


def write_dota(root, made):
    with_pictures(root, made, "{}/images")
    for scene in made:
        rows = [f"{a} {b} {c} {b} {c} {d} {a} {d} {n} 0\n" for n, a, b, c, d in scene.objects]
        put(root / scene.split / "labelTxt" / f"{scene.stem}.txt", "imagesource:GoogleEarth\ngsd:0.1\n" + "".join(rows))
    return root


def write_panoptic(root, made, extra=NO_FIELDS):
    names = [*names_in(made), "sky"]
    for split, group in with_pictures(root, made, "{}2017"):
        annotations = []
        for index, scene in enumerate(group):
            colours = np.full((HEIGHT, WIDTH, 3), (9, 0, 0), np.uint8)
            segments = [{"id": 9, "category_id": len(names) - 1}]
            for number, (name, x1, y1, x2, y2) in enumerate(scene.objects, 1):
                colours[y1:y2, x1:x2] = (1, 2, number)
                segments.append(
                    {"id": 1 + 2 * 256 + number * 65536, "category_id": names.index(name), "iscrowd": 0} | extra
                )
            save(root / f"annotations/panoptic_{split}2017/{scene.stem}.png", colours)
            annotations.append({"image_id": index, "file_name": f"{scene.stem}.png", "segments_info": segments})
        document = {
            "images": [
                {"id": i, "file_name": f"{scene.stem}.jpg", "width": WIDTH, "height": HEIGHT}
                for i, scene in enumerate(group)
            ],
            "annotations": annotations,
            "categories": [{"id": i, "name": name, "isthing": int(name != "sky")} for i, name in enumerate(names)],
        }
        put(root / f"annotations/panoptic_{split}2017.json", document)
    return root


def brush_bytes(mask):
    """Label Studio's packing of an RGBA picture: the first pixel as listed samples, and the rest as repeats."""
    samples = np.repeat(mask.ravel(), 4).tolist()
    bits = f"{len(samples):032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    bits += f"000{3:03b}" + "".join(f"{sample:08b}" for sample in samples[:4])
    for value, run in groupby(samples[4:]):
        bits += f"111{len(list(run)) - 1:016b}{value:08b}"
    return [int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8)]


WITH_FIELDS = {
    "cvat": write_cvat,
    "label-studio": write_label_studio,
    "via": write_via,
    "createml": write_createml,
    "vott": write_vott,
    "csv": write_csv,
    "open-images": write_open_images,
    "panoptic": write_panoptic,
}
EXPORTS = WITH_FIELDS | {"kitti": write_kitti, "dota": write_dota}


# Keypoints. An object is (name, x1, y1, x2, y2, points), whose points are {name: (x, y, visibility)} and not absent.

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


def write_cvat_shapes(root, made, shapes_of, meta=""):
    with_pictures(root, made, "images/{}")
    images = [
        cvat_image(f"{scene.stem}.jpg", [shapes_of(*pair) for pair in enumerate(scene.objects, 1)], subset=scene.split)
        for scene in made
    ]
    put(root / "annotations.xml", element("annotations", meta + "".join(images)))
    return root


def write_cvat_poses(root, made):
    def shapes_of(group, item):
        name, x1, y1, x2, y2, points = item
        skeleton = cvat_skeleton(name, points, label=f"{name} joints", group_id=group) if POINTS[name] else ""
        return skeleton + element("box", label=name, xtl=x1, ytl=y1, xbr=x2, ybr=y2, group_id=group)

    return write_cvat_shapes(root, made, shapes_of, cvat_skeleton_labels(" joints"))


def write_studio_results(root, made, results_of):
    for split, group in with_pictures(root, made):
        tasks = [
            studio_task(
                "",
                [result for pair in enumerate(scene.objects) for result in results_of(*pair)],
                data={"image": f"{scene.stem}.jpg"},
            )
            for scene in group
        ]
        put(root / f"{split}.json", tasks)
    return root


def write_studio_poses(root, made, grouped=True):
    def results_of(index, item):
        for point, (x, y, _) in item[5].items():
            result = studio_result("keypointlabels", point, x=100 * x / WIDTH, y=100 * y / HEIGHT, width=0.3)
            yield result | {"id": f"{point}{index}"} | ({"parentID": f"box{index}"} if grouped else {})
        yield studio_box(*item[:5]) | {"id": f"box{index}"}

    return write_studio_results(root, made, results_of)


def write_labelme_shapes(root, made, shapes_of):
    with_pictures(root, made)
    for scene in made:
        shapes = [one for pair in enumerate(scene.objects) for one in shapes_of(*pair)]
        put(root / scene.split / f"{scene.stem}.json", labelme_document(scene.stem, shapes))
    return root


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


# Oriented boxes.


@dataclass
class Turned:
    """Clockwise about its centre."""

    name: str
    x: float
    y: float
    width: float
    height: float
    degrees: float

    @property
    def corners(self):
        along = np.exp(1j * np.radians(self.degrees))
        offsets = np.array([-1, 1, 1, -1]) * self.width / 2 + 1j * np.array([-1, -1, 1, 1]) * self.height / 2
        corners = self.x + 1j * self.y + along * offsets
        return np.stack([corners.real, corners.imag], 1)

    @property
    def unturned(self):
        return self.x - self.width / 2, self.y - self.height / 2, self.x + self.width / 2, self.y + self.height / 2


def turned_scenes(seed=0):
    """Either side may be the long one. Some boxes are upright, and some reach outside the picture."""
    rng = random.Random(seed)
    made = scenes(seed)
    for scene in made:
        for index, (name, x1, y1, x2, y2) in enumerate(scene.objects):
            degrees = rng.choice([0, 90, *(rng.uniform(0, 360) for _ in range(6))])
            scene.objects[index] = Turned(name, (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, degrees)
    made[0].objects[0] = Turned("cat", 4, 30, 30, 8, 25)
    return made


def upright_scenes(made):
    return [Scene(scene.split, scene.stem, [(box.name, *box.unturned) for box in scene.objects]) for scene in made]


def write_yolo_obb(root, made):
    names = names_in(upright_scenes(made))
    write_yolo(root, upright_scenes(made))
    for scene in made:
        rows = [[names.index(box.name), *(box.corners / SIZE).round(6).flat] for box in scene.objects]
        put(root / "labels" / scene.split / f"{scene.stem}.txt", "".join(" ".join(map(str, r)) + "\n" for r in rows))
    return root


def write_dota_obb(root, made):
    write_dota(root, upright_scenes(made))
    for scene in made:
        rows = [" ".join(map(str, box.corners.round(4).flat)) + f" {box.name} 0\n" for box in scene.objects]
        put(root / scene.split / "labelTxt" / f"{scene.stem}.txt", "".join(rows))
    return root


def write_rolabelimg(root, made):
    with_pictures(root, made)
    for scene in made:
        objects = ""
        for box in scene.objects:
            numbers = {
                "cx": box.x,
                "cy": box.y,
                "w": box.width,
                "h": box.height,
                "angle": np.radians(box.degrees % 180),
            }
            inside = "".join(element(tag, value) for tag, value in numbers.items())
            objects += f"<object><type>robndbox</type><name>{box.name}</name><robndbox>{inside}</robndbox></object>"
        size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
        put(root / scene.split / f"{scene.stem}.xml", element("annotation", size + objects))
    return root


def write_cvat_obb(root, made):
    def shapes_of(_, box):
        x1, y1, x2, y2 = box.unturned
        turn = {"rotation": box.degrees} if box.degrees else {}
        return element("box", label=box.name, xtl=x1, ytl=y1, xbr=x2, ybr=y2, **turn)

    return write_cvat_shapes(root, made, shapes_of)


def write_cvat_coco_obb(root, made):
    def add_angles(split, document):
        boxes = [box for scene in made if scene.split == split for box in scene.objects]
        for annotation, box in zip(document["annotations"], boxes, strict=True):
            annotation |= {"segmentation": [], "attributes": {"occluded": False, "rotation": box.degrees}}

    return write_coco(root, upright_scenes(made), add_angles)


def write_studio_obb(root, made):
    def results_of(_, box):
        x, y = box.corners[0]
        yield studio_box(box.name, x, y, x + box.width, y + box.height, rotation=box.degrees)

    return write_studio_results(root, made, results_of)


def write_labelme_obb(root, made):
    return write_labelme_shapes(
        root, made, lambda _, box: [shape(box.name, "oriented_rectangle", box.corners.tolist())]
    )


def write_anylabeling_obb(root, made):
    return write_labelme_shapes(
        root,
        made,
        lambda _, box: [shape(box.name, "rotation", box.corners.tolist(), direction=np.radians(box.degrees))],
    )


OBB_EXPORTS = {
    "yolo": write_yolo_obb,
    "dota": write_dota_obb,
    "rolabelimg": write_rolabelimg,
    "cvat": write_cvat_obb,
    "cvat-coco": write_cvat_coco_obb,
    "label-studio": write_studio_obb,
    "labelme": write_labelme_obb,
    "x-anylabeling": write_anylabeling_obb,
}
