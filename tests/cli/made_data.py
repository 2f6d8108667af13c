"""Small datasets with known answers, written in each format by code that shares nothing with Lanner."""

import hashlib
import json
import random
from dataclasses import dataclass
from xml.sax.saxutils import escape

import numpy as np
from PIL import Image

NAMES = ["cat", "dog"]
SIZE = (96, 64)


@dataclass
class Scene:
    split: str
    stem: str
    objects: list  # of (name, x1, y1, x2, y2)


def scenes(seed=0, names=NAMES, counts=(("train", 20), ("val", 4)), stem="{split}{index}"):
    """Two boxes an image, one in each half, so that masks never overlap."""
    rng = random.Random(seed)
    made = []
    for split, count in counts:
        for index in range(count):
            objects = []
            for half in (0, 1):
                x, y = 48 * half + rng.randint(1, 20), rng.randint(1, 30)
                name = names[(2 * index + half) % len(names)]
                objects.append((name, x, y, x + rng.randint(10, 26), y + rng.randint(10, 30)))
            made.append(Scene(split, stem.format(split=split, index=index), objects))
    return made


def put(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=1, ensure_ascii=False)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


def picture(file, size=SIZE, mode="RGB", **options):
    """Noise that follows the last three names of the path, so that no two pictures of a dataset are identical."""
    rng = np.random.default_rng(list("/".join(file.parts[-3:]).encode()))
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rng.integers(0, 256, (size[1], size[0], 3), np.uint8)).convert(mode).save(file, **options)
    return file


def outline(x1, y1, x2, y2):
    return [x1, y1, x2, y1, x2, y2, x1, y2]


def names_in(made):
    return sorted({name for scene in made for name, *_ in scene.objects})


def coco_document(made, names=None, masks=False):
    names = names or names_in(made)
    annotations = [
        {"image_id": index, "category_id": names.index(name) + 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
        | ({"segmentation": [outline(x1, y1, x2, y2)]} if masks else {})
        for index, scene in enumerate(made)
        for name, x1, y1, x2, y2 in scene.objects
    ]
    return {
        "images": [
            {"id": index, "file_name": f"{scene.stem}.jpg", "width": SIZE[0], "height": SIZE[1]}
            for index, scene in enumerate(made)
        ],
        "annotations": [annotation | {"id": index + 1} for index, annotation in enumerate(annotations)],
        "categories": [{"id": index + 1, "name": name} for index, name in enumerate(names)],
    }


def write_coco(root, made, change=None, masks=False, labels="annotations/instances_{}2017.json", images="{}2017"):
    """`change(split, document)` may edit each file before it is written."""
    for scene in made:
        picture(root / images.format(scene.split) / f"{scene.stem}.jpg")
    for split in {scene.split for scene in made}:
        document = coco_document([scene for scene in made if scene.split == split], names_in(made), masks)
        if change:
            change(split, document)
        put(root / labels.format(split), document)
    return root


def yolo_rows(scene, names):
    width, height = SIZE
    return "".join(
        f"{names.index(name)} {(x1 + x2) / 2 / width:.6f} {(y1 + y2) / 2 / height:.6f} "
        f"{(x2 - x1) / width:.6f} {(y2 - y1) / height:.6f}\n"
        for name, x1, y1, x2, y2 in scene.objects
    )


def write_yolo(root, made, images="images/{}", labels="labels/{}", settings=True):
    names = names_in(made)
    for scene in made:
        picture(root / images.format(scene.split) / f"{scene.stem}.jpg")
        put(root / labels.format(scene.split) / f"{scene.stem}.txt", yolo_rows(scene, names))
    if settings:
        splits = "".join(f"{split}: {images.format(split)}\n" for split in sorted({scene.split for scene in made}))
        put(root / "data.yaml", f"{splits}names: {json.dumps(names, ensure_ascii=False)}\n")
    return root


def voc_xml(scene, size=SIZE, extra=""):
    objects = "".join(
        f"<object>\n<name>{escape(name)}</name>{extra}\n<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox>\n</object>\n"
        for name, x1, y1, x2, y2 in scene.objects
    )
    return (
        f"<annotation>\n<filename>{escape(scene.stem)}.jpg</filename>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{objects}</annotation>\n"
    )


def write_voc(root, made):
    for scene in made:
        picture(root / "JPEGImages" / f"{scene.stem}.jpg")
        put(root / "Annotations" / f"{scene.stem}.xml", voc_xml(scene))
    for split in {scene.split for scene in made}:
        stems = "".join(f"{scene.stem}\n" for scene in made if scene.split == split)
        put(root / "ImageSets" / "Main" / f"{split}.txt", stems)
    return root


def shape(label, kind, points, **more):
    return {"label": label, "shape_type": kind, "points": points, "group_id": None} | more


def labelme_document(stem, shapes, **more):
    size = {"imageWidth": SIZE[0], "imageHeight": SIZE[1]}
    return {"flags": {}, "shapes": shapes, "imagePath": f"{stem}.jpg", "imageData": None} | size | more


def write_labelme(root, made):
    for scene in made:
        picture(root / scene.split / f"{scene.stem}.jpg")
        shapes = [shape(name, "rectangle", [[x1, y1], [x2, y2]]) for name, x1, y1, x2, y2 in scene.objects]
        put(root / scene.split / f"{scene.stem}.json", labelme_document(scene.stem, shapes))
    return root


def instance_values(scene, dtype=np.uint8):
    values = np.zeros(SIZE[::-1], dtype)
    for value, (_, x1, y1, x2, y2) in enumerate(scene.objects, 1):
        values[y1:y2, x1:x2] = value
    return values


def write_masks(root, made):
    for scene in made:
        picture(root / scene.split / "images" / f"{scene.stem}.jpg")
        (root / scene.split / "masks").mkdir(exist_ok=True)
        Image.fromarray(instance_values(scene)).save(root / scene.split / "masks" / f"{scene.stem}.png")
    return root


WRITERS = {"coco": write_coco, "yolo": write_yolo, "voc": write_voc, "labelme": write_labelme, "masks": write_masks}


def expected(made):
    return sorted((scene.split, scene.stem, *item) for scene in made for item in scene.objects)


@dataclass
class Read:
    """What Lanner makes of a dataset, as it writes it to COCO."""

    result: object
    folder: object
    annotations: list

    @property
    def objects(self):
        found = []
        for item in self.annotations:
            x, y, width, height = item["bbox"]
            corners = [round(value, 2) for value in (x, y, x + width, y + height)]
            if not item["iscrowd"]:
                found.append((item["split"], item["file"].stem, item["name"], *corners))
        return sorted(found)


def read(lanner, data, *options):
    folder = lanner.folder / f"read-{len(list(lanner.folder.glob('read-*')))}"
    result = lanner("convert", data, "--to", "coco", "--out", folder, "--json", *options)
    annotations = []
    for split in result.json["splits"]:
        document = json.loads((folder / "annotations" / f"instances_{split}.json").read_text())
        names = {category["id"]: category["name"] for category in document["categories"]}
        files = {image["id"]: folder / split / image["file_name"] for image in document["images"]}
        for item in document["annotations"]:
            annotations.append(
                item | {"split": split, "name": names[item["category_id"]], "file": files[item["image_id"]]}
            )
    return Read(result, folder, annotations)


def check(lanner, data, *options, expect=0):
    return lanner("check", data, "--json", *options, expect=expect)


def counts(result):
    return {name: (split["images"], split["objects"]) for name, split in result.json["splits"].items()}


def snapshot(folder):
    return {
        path: (path.stat().st_mtime_ns, hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "")
        for path in [folder, *folder.rglob("*")]
    }
