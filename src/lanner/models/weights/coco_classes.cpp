#include "lanner/models/weights/coco_classes.h"

#include <fmt/format.h>

#include "lanner/dataset/input/text.h"

namespace lanner {

std::vector<Class> coco_classes(bool with_gaps) {
  constexpr std::string_view by_id =
      "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,-,stop sign,"
      "parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,-,backpack,umbrella,-,-,handbag,"
      "tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,"
      "tennis racket,bottle,-,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,"
      "hot dog,pizza,donut,cake,chair,couch,potted plant,bed,-,dining table,-,-,toilet,-,tv,laptop,mouse,remote,"
      "keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,-,book,clock,vase,scissors,teddy bear,hair drier,"
      "toothbrush";
  std::vector<Class> classes;
  int64_t id = 0;
  for (const std::string_view name : split_fields(by_id, ",")) {
    ++id;
    if (name != "-" || with_gaps)
      classes.push_back({name == "-" ? fmt::format("unused {}", id) : std::string(name), id});
  }
  return classes;
}

}  // namespace lanner
