"""What a column's name says about its role. Names only propose: the rows decide."""

import re
from unicodedata import normalize

_ID = "(id|no|nr|num|number|nummer|numero|code|codigo|key|ref|reference|uuid)"
_SALE = (
    "(invoice|order|transaction|basket|receipt|ticket|bill|session|cart|txn|trx|trans|sale|purchase|visit|check"
    "|bon|beleg|rechnung|bestellung|bestell|auftrag|commande|facture|pedido|factura|venta|ordine|transaksi)s?"
)
_PRODUCT = (
    "(item|product|prod|article|goods|stock|material|variant|artikel|produkt|produit|producto|produto|articulo)s?"
)
_LABEL = "(name|title|desc|description|detail|label|bezeichnung|libelle|designation|nombre|descripcion)s?"
_PERSON = "(customer|cust|client|member|user|household|buyer|shopper|visitor|patient|kunde|kunden|cliente)s?"
_WORTH = "(sales|revenue|amount|amt|total|subtotal|value|spend|spent|turnover|umsatz|betrag|summe|montant|importe)s?"
_PRICE = "(price|preis|prix|precio|preco|prezzo)s?"

# For each role, patterns of a name's letters, and how surely each speaks for the role, from 3 down.
_PATTERNS: dict[str, dict[str, float]] = {
    "transaction": {
        f"^{_ID}?(de)?{_SALE}{_ID}?$|^tid$": 3,
        f"({_SALE}|document|doc){_ID}$|session$": 2.5,
        f"^({_ID}|name|index)$": 1,
    },
    "item": {
        f"(sku|upc|gtin|barcode)s?{_ID}?$|^(ean|plu|asin|isbn){_ID}?$|{_PRODUCT}({_ID}s?|{_LABEL}|list)?$": 3,
        f"^{_PRODUCT}(purchased|bought|ordered|sold)$|^({_ID}|{_LABEL})(de)?{_PRODUCT}$": 3,
        f"^(lines?)?{_LABEL}$|^(basket|cart)s?$": 2,
        f"{_PRODUCT}|category|department|aisle": 1,
    },
    "name": {f"{_PRODUCT}{_LABEL}$": 3, f"^(lines?)?{_LABEL}$": 2, f"{_PRODUCT}$": 1},
    "quantity": {
        "^(quantity|quantities|qty|menge|anzahl|quantite|cantidad|quantidade)$": 3,
        "quantit|qty|^units(sold)?$": 2,
        "^(count|pieces|pcs|amount)$": 1,
    },
    "price": {
        f"^(unit|item|lineitem|line|lines|product|sales?|selling|einzel)?{_PRICE}(each|perunit|unitaire|unitario)?$": 3,
        f"{_PRICE}$": 2,
        f"{_PRICE}|(item|unit)cost$|^rate$": 1,
    },
    "utility": {
        f"^utilit(y|ies)$|^(net|line|lineitem)({_WORTH})+$": 3,
        f"^({_WORTH})+$|(total|extended|gesamt){_PRICE}$|{_PRICE}total$": 2.5,
        f"{_WORTH}$|^{_WORTH}": 2,
        "^(net)?(profit|margin|cost)s?$": 0.5,
    },
    "customer": {f"^{_ID}?{_PERSON}(unique)?{_ID}?$": 3, f"{_PERSON}{_ID}$|email$|^{_PERSON}name$": 2},
    "time": {f"{_SALE}|created|^(date|time|datetime|timestamp|day|datum|fecha)$": 3},
    "place": {f"^(store|shop|branch|till|register|terminal|pos|outlet|filiale|kasse)({_ID}|name)?$": 3},
    "id": {f"{_ID}$|^(index|unnamed|row|)$|^indexlevel$": 3},
    # Numbers that stand beside a line's value, and are not it.
    "aside": {
        "tax(es)?(amount|value|total|rate)?$|^tax|^vat|vat$|disc|coupon|ship|freight|^fee|fees$|tips?$|refund|compare"
        "|weight|percent|rating|balance|instock|onhand|returned": 3
    },
}


def says(name: str, role: str) -> float:
    """How surely the name speaks for the role, from 0 to 3."""
    letters = re.sub(r"\(.*?\)|[^a-z]", "", normalize("NFKD", name.casefold().replace("#", "no")))
    if not letters and any(map(str.isalnum, name)):  # a number, or another script
        return 0
    last = says(name.rpartition(".")[2], role) if role in ("quantity", "price", "utility") and "." in name else 0
    return max(last, next((weight for form, weight in _PATTERNS[role].items() if re.search(form, letters)), 0))


def is_known(name: str) -> bool:
    """Whether the text is one that headers have."""
    return not re.search(r"\d", name) and any(
        says(name, role) >= 2.5 for role in _PATTERNS if role not in ("aside", "id", "time")
    )
