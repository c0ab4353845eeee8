"""The pages of the manual whose examples need Delta."""

import pytest
from pyspark.sql import SparkSession

from tests.docs import pages
from tests.services.conftest import on

pytestmark = pytest.mark.service


def run_page(page, folder):
    pages.run(page.read_text(), folder, SparkSession.active())


@on("4.1 delta")
@pytest.mark.parametrize("page", pages.DELTA_PAGES, ids=lambda page: page.name)
def test_a_guide_on_delta(driver, page, tmp_path):
    driver.call(run_page, page, tmp_path)
