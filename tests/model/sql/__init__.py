import pytest

pytest.register_assert_rewrite("tests.model.sql.suite")
