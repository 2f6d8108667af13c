#pragma once

#include <string_view>

#include "lanner/base/diagnostic.h"

namespace lanner {

/// What a repair costs. Together, repairs may discard only a small share of the data.
enum class Loss : uint8_t { nothing, image, object };

/// A kind of problem that is counted, and reported once. docs/diagnostics.md lists them all.
struct Problem {
  std::string_view code;
  Severity severity;
  std::string_view noun;     ///< what is counted
  std::string_view message;  ///< {} stands for the count and its noun
  std::string_view help;
  Loss loss = Loss::nothing;
};

namespace problems {

using enum Severity;

// Finding and reading label files.
constexpr Problem bad_row{"bad-row", error, "row", "cannot read {} of YOLO labels",
                          "a row is `class cx cy w h` or `class x1 y1 x2 y2 x3 y3 ...`: mend or delete these rows"};
constexpr Problem bad_record{"bad-record", error, "record", "cannot read {} in the label files",
                             "mend or delete these records, or export the labels again"};
constexpr Problem bad_rle{
    "bad-rle", error, "RLE mask", "found {} whose runs do not cover the image",
    "`size` is [height, width] of the image, and the runs go column by column and add up to height x width"};
constexpr Problem shared_image_id{"shared-image-id", error, "image", "found {} sharing an id that annotations point at",
                                  "give every image its own id: there is no telling whose the annotations are"};
constexpr Problem ambiguous_image{"ambiguous-image", error, "label", "cannot tell which image goes with {}",
                                  "give the images different names, or remove the ones that were not labelled"};
constexpr Problem unmatched_frames{"unmatched-frames", error, "CVAT task",
                                   "cannot tell which picture is which frame in {}",
                                   "export CVAT for images, which names each picture"};
constexpr Problem smoothed_mask{
    "smoothed-mask", error, "mask picture", "found {} with many thin fringes of in-between values",
    "they were resized with smoothing or saved as JPEG: make them again, as PNG, with nearest-neighbour resizing"};
constexpr Problem split_not_found{"split-not-found", error, "path",
                                  "cannot find images at {} named in the dataset's settings",
                                  "correct the path, which starts from the settings file's folder, or delete the line"};
constexpr Problem unreadable_folder{"unreadable-folder", warning, "folder", "cannot look into {}",
                                    "check the permissions"};
constexpr Problem renumbered_images{"renumbered-images", warning, "image",
                                    "renumbered {} that shared an id and had no objects",
                                    "give every image its own id"};
constexpr Problem unknown_image_id{"unknown-image-id",
                                   warning,
                                   "annotation",
                                   "dropped {} for images that the file does not list",
                                   "add the images to `images`, or delete the annotations",
                                   Loss::object};
constexpr Problem missing_image{"missing-image",
                                warning,
                                "listed image",
                                "left out {} that cannot be found",
                                "restore the files; if they are in another folder, name it with --images",
                                Loss::image};
constexpr Problem missing_label_file{
    "missing-label-file", warning, "image", "found {} with no label file",
    "they train as background; if they are just not labelled yet, add --unlabelled skip"};
constexpr Problem skipped_unlabelled{"skipped-unlabelled", note, "image", "left out {} with no label file",
                                     "label them; or if they have no objects, add --unlabelled background"};
constexpr Problem orphan_label{"orphan-label", warning, "label file", "found {} with no image of the same name",
                               "restore the images, or delete the label files"};
constexpr Problem outside_splits{"outside-splits", warning, "label file", "left out {} belonging to no split",
                                 "to use them, list them in a split or move them into its folder"};
constexpr Problem stale_file_name{"stale-file-name", warning, "label file",
                                  "paired {} by name, though another image is named inside",
                                  "if the files were renamed, all is well; --preview DIR shows the pairs"};
constexpr Problem listed_twice{"listed-twice", warning, "repeated listing", "merged {} of an image within one split",
                               "list each image once"};
constexpr Problem embedded_differs{"embedded-image-differs", warning, "embedded image",
                                   "used {} differing in size from the file of the same name",
                                   "LabelMe showed the embedded picture, so the labels fit that one"};
constexpr Problem stale_embedded{"stale-embedded-image", note, "embedded image",
                                 "passed over {}, since the file has the size that the labels declare", ""};
constexpr Problem skipped_shape{"skipped-shape", warning, "shape",
                                "skipped {} with no inside, such as points and lines",
                                "draw objects as polygons, rectangles, circles or masks"};
constexpr Problem unmatched_instance{
    "unmatched-instance", warning, "mask", "ignored {} with no box and no class",
    "the picture of instances must show the same objects as the XML file or the picture of classes"};
constexpr Problem merged_instances{
    "merged-instances", warning, "mask picture", "found {} in which one value covers separate regions",
    "each value is one object: to train the regions as separate objects, give each its own value"};
constexpr Problem missing_test_split{"missing-test-split", warning, "test path",
                                     "cannot find images at {} named in the dataset's settings",
                                     "correct the path, or delete the line"};
constexpr Problem resolved_path{"resolved-path", note, "path", "found {} elsewhere than written", ""};
constexpr Problem unlisted_split{"unlisted-split", note, "split", "added {} that the dataset's settings do not name",
                                 ""};
constexpr Problem unlabelled_split{"unlabelled-split", note, "test image",
                                   "left out {}, since the test split has no labels", ""};
constexpr Problem unused_file{"unused-file", note, "file", "did not use {}", ""};
constexpr Problem unused_labels{
    "unused-labels", warning, "label file", "did not use {}",
    "to train on them too, put them in a folder of their own with their images, and name it as further DATA"};
constexpr Problem unused_field{"unused-field", note, "field", "did not use {} of the labels", ""};
constexpr Problem unused_geometry{
    "unused-geometry", warning, "field", "did not use {} that may turn or move the objects",
    "look at --preview DIR; if the labels miss their objects, export upright boxes or polygons"};
constexpr Problem folder_passed_over{"folder-passed-over", warning, "folder", "left out {} named like a backup",
                                     "to train on it too, name it as further DATA"};
constexpr Problem drafts_passed_over{"drafts-passed-over", warning, "folder",
                                     "left out {} of labels that a model drafted",
                                     "once they are corrected, move them out of that output folder"};
constexpr Problem guessed_image{
    "guessed-image", warning, "label", "paired {} with a picture that is not quite the one named",
    "look at --preview DIR; if these are not the pictures that were labelled, restore those"};
constexpr Problem moved_image{"moved-image", note, "image", "found {} in another folder than the labels say", ""};
constexpr Problem unfinished_image{"unfinished-image", warning, "image", "left out {} that nobody has labelled yet",
                                   "label them, or submit them empty to train as background"};
constexpr Problem missing_mask{"missing-mask", warning, "mask picture", "cannot find {}",
                               "the objects keep their boxes; restore the files to train their masks"};
constexpr Problem absent_images{"absent-images", note, "row", "passed over {} for images that were not downloaded", ""};
constexpr Problem several_annotations{"several-annotations", warning, "image", "found {} labelled more than once",
                                      "the one marked as ground truth is used, or else the last"};
constexpr Problem turned_box{"turned-box", note, "turned box", "took the upright bounds of {}", ""};
constexpr Problem corner_rows{"corner-rows", note, "row", "took {} of four corners for oriented boxes",
                              "if they are outlines, add `task: segment` to data.yaml, or --task masks"};
constexpr Problem wrong_point_count{
    "wrong-point-count", error, "object", "found {} with another number of keypoints than the class has",
    "write x, y and visibility for every point of the class, and 0 0 0 for one that is absent; or add --task boxes"};
constexpr Problem bad_skeleton{"bad-skeleton", warning, "list", "did not use {} describing a class's keypoints",
                               "correct or delete it"};
constexpr Problem loose_point{
    "loose-point", warning, "keypoint", "skipped {} of no one object",
    "they train as absent: draw a box around each object, and give it and its points one group or parent"};
constexpr Problem two_readings{
    "two-readings", error, "row", "found {} that can be read in two ways",
    "say which in data.yaml: `task: segment` for outlines, or `kpt_shape: [COUNT, 2]` for a box and keypoints; "
    "boxes need a line each"};
constexpr Problem undeclared_rows{
    "undeclared-rows", warning, "row", "read {} by their values, which are no plain box or outline",
    "look at --preview DIR; `task: segment` in data.yaml reads them as outlines, and `kpt_shape` as keypoints"};
constexpr Problem two_name_lists{
    "two-name-lists", error, "list", "found {} of class names at odds with the dataset's settings",
    "delete the list if it is out of date; if it is right, name each folder as DATA, and classes are joined by name"};
constexpr Problem unused_name_list{"unused-name-list", warning, "list",
                                   "did not use {} whose class names differ from those beside it",
                                   "if these names are the right ones, correct the others; otherwise delete the list"};
constexpr Problem unindented_names{"unindented-names", warning, "class name",
                                   "took {} from lines that are not indented under `names:`",
                                   "indent them, as other trainers need"};
constexpr Problem mask_background{
    "mask-background", warning, "mask picture", "took another value than 0 for the background of {}",
    "that value fills the border; if it is an object, look at --preview DIR and make the background 0"};
constexpr Problem names_from_one{"names-from-one", note, "list",
                                 "counted {} of class names from 1, since 0 is the background", ""};
constexpr Problem void_pixels{"void-pixels", note, "mask picture", "took 255 for void, and not for an object, in {}",
                              ""};
constexpr Problem jpeg_mask{"jpeg-mask", warning, "mask picture", "cut {} saved as JPEG into black and white",
                            "save masks as PNG, which keeps their edges"};
constexpr Problem regions_as_objects{"regions-as-objects", warning, "mask picture",
                                     "took each region for an object in {} of classes alone",
                                     "objects that touch are one: export the picture of instances too"};
constexpr Problem empty_labels{"empty-labels", note, "image", "found {} declared empty, to train as background", ""};

// Images.
constexpr Problem damaged_image{"damaged-image",
                                warning,
                                "image",
                                "left out {} that cannot be decoded",
                                "copy the files again from their source, or remove them",
                                Loss::image};
constexpr Problem size_mismatch{
    "size-mismatch", error, "image", "found {} of another size than the labels declare",
    "if the images were resized after labelling, add --rescale-labels; if they were turned, turn them back"};
constexpr Problem rescaled_labels{"rescaled-labels", note, "image", "rescaled the labels of {} to the real size", ""};
constexpr Problem missing_size{"missing-size", warning, "label", "took the image's own size for {} declaring none",
                               "nothing need be done"};
constexpr Problem exif_ignored{"exif-ignored", note, "image",
                               "ignored the EXIF rotation of {}, as the declared size demands", ""};
constexpr Problem exif_applied{"exif-applied", note, "image",
                               "applied the EXIF rotation of {}, as the declared size demands", ""};
constexpr Problem exif_undecidable{
    "exif-undecidable", warning, "image",
    "applied the EXIF orientation of {}, where sizes cannot show whether the labeller did",
    "look at --preview DIR; if the labels miss their objects, add --exif ignore"};
constexpr Problem stray_bytes{"jpeg-stray-bytes", warning, "JPEG file", "found {} with bytes to spare or no end marker",
                              "the pictures are whole and are used; nothing need be done"};
constexpr Problem varying_alpha{
    "varying-alpha", note, "image", "found {} with transparency",
    "what is transparent is seen as white, or as black behind a picture that is nearly white"};
constexpr Problem odd_image_size{
    "odd-image-size", warning, "image", "found {} under 8 pixels a side, or over 50 times as long as wide",
    "little is left of them at the training size: cut long ones into tiles, and remove tiny ones"};
constexpr Problem split_leak{"split-leak", warning, "image", "found {} identical to an image of another split",
                             "keep each in one split"};
constexpr Problem near_leak{"near-duplicate-leak", warning, "image",
                            "found {} nearly the same as an image of another split",
                            "keep copies of a photo, and frames of a video, in one split"};
constexpr Problem leak_left_out{"leak-left-out", note, "training image",
                                "left out {} that val or test has too, or nearly", ""};
constexpr Problem outside_range{"outside-range", warning, "deep image",
                                "found {} whose values all lie far from those of the others",
                                "they are seen as blank: remove them, or bring them to the others' scale"};
constexpr Problem duplicate_image{"duplicate-image", note, "image", "found {} identical to another of the same split",
                                  ""};

// Objects.
constexpr Problem empty_box{"zero-area-box",         warning,     "object", "dropped {} with no area",
                            "delete or redraw them", Loss::object};
constexpr Problem inverted_box{
    "inverted-box", warning, "object", "dropped {} with a negative width or height", "write the top left corner first",
    Loss::object};
constexpr Problem non_finite_box{
    "non-finite-box",        warning,     "object", "dropped {} with a coordinate that is NaN, infinite or missing",
    "delete or redraw them", Loss::object};
constexpr Problem outside_image{"outside-image",
                                warning,
                                "object",
                                "dropped {} wholly outside the image",
                                "check that the labels were made for these images, at this size",
                                Loss::object};
constexpr Problem out_of_range{"coordinate-out-of-range",
                               warning,
                               "row",
                               "dropped {} with values far outside 0..1",
                               "divide x by the image's width and y by its height",
                               Loss::object};
constexpr Problem clipped_box{"clipped-box", warning, "object", "clipped {} at the image's border",
                              "nothing need be done"};
constexpr Problem rebuilt_box{"rebuilt-box", warning, "object", "rebuilt the unusable box of {} from the mask",
                              "nothing need be done"};
constexpr Problem bad_polygon{
    "bad-polygon", warning, "mask part", "dropped {} with under three points, no area or unreadable numbers",
    "the objects keep their boxes; redraw the outlines, or have `train --task masks` make them"};
constexpr Problem box_mask_mismatch{"box-mask-mismatch", warning, "object", "found {} whose box and mask disagree",
                                    "both are used as written: look at --preview DIR to see which is wrong"};
constexpr Problem duplicate_object{"duplicate-object", warning, "object",
                                   "dropped {} with the very box, mask and class of another", "nothing need be done"};
constexpr Problem conflicting_object{"conflicting-object", warning, "object",
                                     "found {} with the very box of another class",
                                     "both are used: delete the one whose class is wrong"};
constexpr Problem fitted_rectangle{"fitted-rectangle", note, "shape",
                                   "fitted a rectangle around {} whose corners are not square", ""};
constexpr Problem boxed_points{"boxed-points", note, "object", "made a box around the keypoints of {} that had none",
                               ""};
constexpr Problem odd_visibility{
    "odd-visibility", warning, "object", "found {} with a visibility other than 0, 1 or 2",
    "under 0.5 is taken for absent, and more for visible; if these values are coordinates, "
    "the points are not written as x, y and visibility"};
constexpr Problem unusable_points{"unusable-points",
                                  warning,
                                  "object",
                                  "dropped keypoints of {} that are NaN, or nowhere near the object",
                                  "write them in the units of the box: pixels, or in YOLO shares of the image's sides",
                                  Loss::object};
constexpr Problem points_off_box{"points-off-box", warning, "object", "found {} whose keypoints mostly miss the box",
                                 "both are used as written: look at --preview DIR to see which is wrong"};
constexpr Problem box_only{"box-only-objects", note, "object", "found {} without a mask among objects that have one",
                           "they train the box head only; with --task masks, training outlines them"};

// Classes.
constexpr Problem unshared_class{
    "unshared-class", warning, "class name", "found {} that only some of the DATA have",
    "in the others, such objects train as background; if two names mean one thing, add --class-map FROM=TO"};
constexpr Problem skeleton_conflict{
    "skeleton-conflict", error, "class name", "found {} whose keypoints differ from one file or class to another",
    "points are joined by name, which `kpt_names` gives them in YOLO: name them alike, keep the classes apart with "
    "--class-map, or add --task boxes"};
constexpr Problem unshared_points{"unshared-points", warning, "list", "found {} with only some of a class's keypoints",
                                  "the others train as absent there: label them too"};
constexpr Problem rare_point{"rare-point", warning, "keypoint name", "found {} that few objects of the class have",
                             "each is learned as a point of its own: correct those that are misspelt"};
constexpr Problem class_spacing{"class-name-spacing", warning, "class name",
                                "removed stray spaces or control characters from {}", "nothing need be done"};
constexpr Problem repeated_class{"repeated-class-name", warning, "class name",
                                 "merged the ids of {} declared more than once",
                                 "if they are different classes, give them different names"};
constexpr Problem class_count{"class-count-mismatch", warning, "settings file",
                              "found {} whose class count differs from the number of names",
                              "the names are used: correct the count, or add the missing names"};
constexpr Problem placeholder_class{"placeholder-class", note, "class name",
                                    "dropped {} without objects, being a parent category or the background", ""};
constexpr Problem unnamed_classes{"unnamed-classes", note, "class id",
                                  "used {} as a name, since no file names the classes",
                                  "add a classes.txt with one name a line, or name them with --class-map 0=NAME"};

// Converting.
constexpr Problem lost_crowds{"lost-crowds", warning, "crowd region", "left out {}, which this format cannot mark",
                              "what lies in them now counts as background; COCO keeps them"};
constexpr Problem lost_masks{"lost-masks", warning, "object", "wrote {} without the mask, since VOC's XML holds boxes",
                             "COCO and YOLO keep outlines"};
constexpr Problem lost_shapes{"lost-shapes", warning, "shape", "left out {} that this format cannot hold",
                              "COCO keeps them all; a YOLO dataset has one kind, which --task chooses"};
constexpr Problem lost_areas{"lost-areas", note, "area", "could not keep {} by which keypoints are scored",
                             "0.53 of each box's is used instead, so keypoint AP will differ; COCO keeps them"};
constexpr Problem lost_holes{"lost-holes", warning, "mask",
                             "filled the holes of {}, since this format holds only outlines", "COCO keeps them"};
constexpr Problem joined_parts{"joined-parts", warning, "mask",
                               "joined the parts of {} by lines of no width, since this format has one outline",
                               "COCO keeps them apart"};
constexpr Problem lost_boxes{"lost-boxes", warning, "object",
                             "wrote {} whose box differs from the bounds of the mask, which is all this format holds",
                             "COCO keeps both"};
constexpr Problem mixed_rows{"mixed-rows", warning, "object", "wrote {} as a box among polygons",
                             "Lanner reads both together, but other trainers may not"};
constexpr Problem lost_class_ids{"lost-class-ids", note, "class id", "could not keep {}: the names stay the same", ""};
constexpr Problem lost_classes{"lost-classes", note, "class name",
                               "left out {} without objects, since this format has no list of classes", ""};
constexpr Problem renamed_image{"renamed-image", note, "image", "renamed {} whose name was taken or unsafe", ""};
constexpr Problem turned_image{"turned-image", note, "image",
                               "saved {} again without EXIF orientation, the way up that the labels are", ""};

}  // namespace problems
}  // namespace lanner
