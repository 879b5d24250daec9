"""Opens the page of `tileseg review` from the disk in Firefox."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from installed import run, write_nifti
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

CASE_NAME = "<img src=x onerror=document.title=1> #5 100%?&amp;'\" Größe"
LABEL_NAME = "</script><script>document.title=2</script><!--"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.FirefoxOptions()
    options.binary_location = str(Path(sys.prefix) / "bin/FirefoxApp/firefox")
    options.add_argument("-headless")
    options.add_argument("--offline")
    libraries = {"LD_LIBRARY_PATH": f"{sys.prefix}/lib"}
    service = webdriver.FirefoxService(shutil.which("geckodriver"), env=os.environ | libraries)
    with webdriver.Firefox(options, service) as firefox:
        firefox.set_window_size(1400, 900)
        yield firefox


def mask_with(side, second=True):
    mask = np.zeros((16, 16, 16), np.uint8)
    mask[1 : 1 + side, 1 : 1 + side, 1 : 1 + side] = 1
    mask[13:15, 13:15, 13:15] = 2 if second else 0
    return mask


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    cut = mask_with(5)
    cut[0, 1, 1] = 1
    masks = {f"case{index}": mask_with(5) for index in range(8)}
    masks |= {CASE_NAME: mask_with(5) * 0, "large": mask_with(11), "cut": cut}
    masks |= {"lacking": mask_with(5, second=False)}
    for name, mask in masks.items():
        write_nifti(folder / "masks" / f"{name}.nii.gz", mask)
        write_nifti(folder / "scans" / f"{name}_0000.nii.gz", mask * np.uint8(50))
    labels = {"background": 0, "liver": 1, LABEL_NAME: 2}
    dataset = {"channel_names": {"0": "T1"}, "labels": labels, "file_ending": ".nii.gz"}
    (folder / "masks/dataset.json").write_text(json.dumps(dataset))
    run("review", folder / "masks", "-i", folder / "scans", "-o", folder / "written")
    return (folder / "written").rename(folder / "moved") / "review.html"


def names(browser):
    return browser.execute_script(
        "return [...document.querySelectorAll('td.name')].map((cell) => cell.textContent)"
    )


def click(browser, text):
    browser.find_element(By.XPATH, f"//button[starts-with(., '{text}')]").click()


def test_the_most_doubtful_come_first_and_names_stay_text(browser, page):
    browser.get(page.as_uri())
    assert names(browser)[:5] == [CASE_NAME, "large", "lacking", "cut", "case0"]
    assert browser.title == "Masks to review"
    assert f"{LABEL_NAME} is missing" in browser.find_element(By.ID, "cases").text
    assert Select(browser.find_element(By.ID, "structure")).options[1].text == LABEL_NAME
    pictures = browser.find_elements(By.TAG_NAME, "img")
    assert len(pictures) == 12
    WebDriverWait(browser, 20).until(lambda _: pictures[0].get_property("naturalWidth") > 500)


def test_cases_can_be_sorted_found_and_unfolded(browser, page):
    browser.get(page.as_uri())
    click(browser, "Size (ml)")
    assert names(browser)[:2] == ["large", "cut"]
    click(browser, "Size (ml)")
    assert names(browser)[0] == CASE_NAME
    Select(browser.find_element(By.ID, "structure")).select_by_index(1)
    assert names(browser)[:2] == [CASE_NAME, "lacking"]
    browser.find_element(By.ID, "find").send_keys("EDGE")
    assert names(browser) == ["cut"]
    browser.find_element(By.TAG_NAME, "summary").click()
    cases = browser.find_element(By.ID, "cases")
    WebDriverWait(browser, 20).until(lambda _: "liver: 0.126 ml, cut" in cases.text)


def test_of_5000_cases_only_one_page_is_in_the_document(browser, page):
    start, rest = page.read_text().split('type="application/json">')
    text, end = rest.split("</script>", 1)
    cohort = json.loads(text)
    cohort["structures"] = [f"organ {index}" for index in range(117)]
    cohort["cases"] = [
        cohort["cases"][1] | {"name": f"n{index}", "doubt": index / 7, "sizes": [index] * 117}
        for index in range(5000)
    ]
    large = page.with_name("large.html")
    large.write_text(f'{start}type="application/json">{json.dumps(cohort)}</script>{end}')
    browser.get(large.as_uri())
    assert names(browser) == [f"n{index}" for index in range(4999, 4949, -1)]
    click(browser, "Case")
    click(browser, "Next")
    assert names(browser) == [f"n{index}" for index in range(50, 100)]
    assert browser.find_element(By.ID, "place").text == "51 to 100 of 5000"
    assert len(browser.find_elements(By.CSS_SELECTOR, "*")) < 2000
