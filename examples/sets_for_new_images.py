"""Fit a study on labelled images, then give new images their prediction sets.

python examples/sets_for_new_images.py LABELLED_FOLDER NEW_IMAGE [BACKBONE]
"""

import sys

import uqcore

folder, new_image, *backbone = sys.argv[1:]
[study] = uqcore.run(folder, backbone=backbone or "dinov2-small")

report = study.report(alpha=0.1)
print(f"Coverage {report['coverage']:.0%}, with {report['set_size']:.1f} labels in a set.")
study.charts()["reliability"].write_html("reliability.html")

for prediction in uqcore.predict(new_image, study, alpha=0.1):
    answer = "unfamiliar, so no answer" if prediction.withheld else ", ".join(prediction.set)
    print(f"{prediction.image}: {answer}")
