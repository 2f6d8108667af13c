"""DINOv2-S's forward pass beside its floor, which is its FLOPs at the best matrix-product rate of the same round."""

from _harness import LANNER, run
from _table import spread

FORMS = {"tuned": "tuned, fp32", "int8": "tuned, 8 bits", "reference": "`--kernels reference`"}

if __name__ == "__main__":
    rounds = run(LANNER.with_name("backbone_rate"), 32, 24)[0]
    print("| 512x384 pixels | Milliseconds | Times its floor |\n|---|---|---|")
    for form, title in FORMS.items():
        if form in rounds[0]:
            least = 1000 * min(one[form] for one in rounds)
            print(f"| {title} | {least:.0f} | {spread([one[form] / one['floor'] for one in rounds])} |")
