import numpy as np

def customer_keys(products: np.ndarray, customers: np.ndarray) -> np.ndarray: ...
def amount_keys(products: np.ndarray, quantities: np.ndarray, values: np.ndarray) -> np.ndarray: ...
def key_table(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
def find_sales(
    offsets: np.ndarray,
    products: np.ndarray,
    values: np.ndarray,
    quantities: np.ndarray,
    customers: np.ndarray,
    by_customer: tuple[np.ndarray, np.ndarray],
    by_amount: tuple[np.ndarray, np.ndarray],
) -> np.ndarray: ...
def cancel(
    sale_groups: np.ndarray,
    sale_times: np.ndarray,
    sold: np.ndarray,
    return_groups: np.ndarray,
    return_times: np.ndarray,
    returned: np.ndarray,
    group_count: int,
) -> tuple[np.ndarray, np.ndarray]: ...
def keep_sold(offsets: np.ndarray, items: np.ndarray, values: np.ndarray, quantities: np.ndarray) -> None: ...
def text_keys(offsets: np.ndarray, text: np.ndarray) -> np.ndarray: ...
