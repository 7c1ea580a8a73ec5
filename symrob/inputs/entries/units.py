"""What may follow a number: a multiplier, a currency, a unit, or a laboratory's qualifier.

Anything else may change the number's meaning, as the ND of 0.5 ND does, and is not understood.
"""

import re
from functools import lru_cache
from typing import NamedTuple


def _synonyms(groups: str) -> dict[str, str]:
    """Each spelling in a group such as `hour=h=hr`, mapped to the group's first."""
    return {name: group.split("=")[0] for group in groups.split() for name in group.split("=")}


_CURRENCIES = _synonyms(
    "$=us$=usd=dollar=dollars €=eur=euro=euros £=gbp ¥=jpy=yen=円 ₹=inr=rs=rupee=rupees "
    "cny=rmb=yuan=元 chf=fr=sfr cad=c$=ca$ aud=a$=au$ nzd=nz$ hkd=hk$ sgd=s$ brl=r$ mxn=mx$ "
    "twd=nt$ ₩=krw=won ₽=rub ₺=try=tl ₪=ils ₦=ngn ₱=php ₫=vnd ฿=thb ₴=uah pln=zł czk=kč huf "
    "idr=rp myr=rm ¢=cent=cents kr sek nok dkk isk ron zar kes egp aed sar pkr bdt ars clp cop "
    "pesos pence"
)
CURRENCY = "|".join(map(re.escape, sorted(_CURRENCIES, key=len, reverse=True)))

# As powers of ten. "mil" is left out: it is a thousand in Spanish and a million in English.
_POWERS = _synonyms(
    "2=hundred 3=k=thousand=thousands=tsd 5=lakh=lakhs=lac=lacs 6=million=millions=mn=mln=mio "
    "7=crore=crores 9=billion=billions=bn=bln=mrd 12=trillion=trillions"
)
_MULTIPLIERS = {name: int(power) for name, power in _POWERS.items() if name != power}
# Letters that multiply an amount of money, and may be units or flags elsewhere.
_LETTERS = {"m": 6, "mm": 6, "b": 9}

_UNITS = _synonyms(
    # Time
    "year=yr=y=yo=jahr=jahre=ans=año=anos=anni=jaar=år=lat=лет=歳=岁=세=annum month=mo=mth=monate"
    "=mois=meses week=wk=wochen day=d=tage=jours=día hour=h=hr=std minute=min second=s=sec ms μs "
    "ns decade night "
    # Length, area and volume
    "m=metre=meter km=kilometre=kilometer cm=centimetre=centimeter mm=millimetre=millimeter dm "
    "μm=um=micron nm in=inch=inches ft=foot=feet yd=yard mi=mile ha=hectare acre sqft sqm "
    "l=litre=liter dl cl ml=cc μl=ul nl fl gal=gallon cup pint "
    # Mass and amount
    "g=gram=gm kg=kilogram=kilo mg=milligram μg=ug=mcg=microgram ng pg t=tonne ton lb=pound "
    "oz=ounce st=stone mol mmol μmol=umol nmol pmol meq μeq=ueq mosm iu miu μiu=uiu kiu ku mu "
    # Shares and counts in a sample
    "%=percent=pct ‰ ppm ppb ppt ppmv ppbv cfu mpn pfu ntu fnu cell copy=copies count particle "
    # Physics
    "° degree=deg °c=degc °f=degf pa hpa kpa mpa bar mbar psi atm mmhg cmh2o w kw mw gw wh kwh mwh "
    "gwh hp kj mj cal=calorie kcal v mv kv ma hz khz mhz ghz db dba lux bq kbq mbq pci msv μsv gy "
    "μs=us mph kph=kmh knot rpm bpm kb mb gb tb kbps mbps gbps "
    # What surveys count
    "time=x person=people child=children=kid adult employee=staff=worker member resident "
    "inhabitant student pupil patient household customer user visit trip session episode event "
    "case partner sibling birth pregnancy=pregnancies cigarette=cig pack drink glass=glasses "
    "bottle serving portion meal dose tablet unit item piece point step room bedroom bed floor "
    "car vehicle book animal head tree egg call order question word page"
)
# Lower case would make these a thousandth of the unit where they are a million of it.
_MEGA = re.compile(r"M(?:W|Wh|Pa|J|Hz|V|Bq)")
# Laboratories flag results with one or two capitals, so only the commonest units pass as such.
_FLAG = re.compile(
    r"(?!(?:L|[KMU]G|ML|[CK]M|FT|LB|OZ|IU|HR|YR|[KMGT]B|[KMG]W|MJ|HZ)$)[A-Z]{1,2}\.?"
)
_FACTOR = re.compile(r"(?P<amount>\d[\d,.]* ?)?(?P<name>.+?)\.?(?:(?<=[mtn])\^?(?P<power>[23]))?")
_PER = re.compile(r" ?/ ?|(?:^| )(?:per|an?) ", re.IGNORECASE)

NON_DETECT = r"n\.?d\.?|bdl|bql|blq|bld|not detected|non-?detect"
_QUALIFIER = re.compile(
    rf"(?:^| )\(?(?:(?P<letter>(?-i:UJ?))|{NON_DETECT})\)?(?= |$)", re.IGNORECASE
)


class Suffix(NamedTuple):
    """`multiplier` and `qualifier` are as written, and `currency` and `unit` in one spelling."""

    multiplier: str = ""
    currency: str = ""
    unit: str = ""
    qualifier: str = ""

    @property
    def power(self) -> int:
        return (_MULTIPLIERS | _LETTERS).get(self.multiplier.lower(), 0) if self.multiplier else 0


def currency(text: str) -> str:
    """Its one spelling, or "" if it is none."""
    return _CURRENCIES.get(text.lower().rstrip("."), "")


@lru_cache(maxsize=1024)
def read_suffix(text: str, large: bool, declared: frozenset[str]) -> Suffix | None:
    """The parts of a suffix, or None if some of it is not understood.

    `large` says that the entry has a currency or thousands, so that m is a million and no metre.
    `declared` has the units that the user declared, in lower case.
    """
    if text.lower() in declared:
        return Suffix(unit=_unit(text) or text.lower())
    qualifier = ""
    if found := _QUALIFIER.search(text):
        qualifier, text = found["letter"] or "ND", _QUALIFIER.sub("", text, 1).strip()
    multiplier, rest = _first_word(text)
    money = currency(_first_word(rest)[0])
    is_letter = multiplier.lower() in _LETTERS and (large or money or text in ("M", "B"))
    # The k of k/µL is part of a unit, unlike that of 50k/year.
    is_unit = rest.startswith("/") and not large and _unit(rest) not in ("/year", "/month")
    if not (is_letter or (multiplier.lower() in _MULTIPLIERS and not is_unit)):
        multiplier, rest = "", text
    word, after = _first_word(rest)
    if money := currency(word):
        rest = after
    unit = rest.lower() if rest.lower() in declared else _unit(rest)
    return None if unit is None else Suffix(multiplier, money, unit, qualifier)


def _first_word(text: str) -> tuple[str, str]:
    word = re.split(r"(?<=.)(?=[ /])|(?<=^[kKmM])(?=[$€£¥₹])", text, maxsplit=1)[0]
    return word.rstrip("."), text[len(word) :].strip()


def _unit(text: str) -> str | None:
    """One spelling of a unit such as mg/L, µg/m³, times a week or MPN/100 mL."""
    text = re.sub(r" (old|of age)$|(?<=°) ", "", text, flags=re.IGNORECASE)
    text = re.sub(r"\b(?:sq\.?|square) (\w+)", r"\1^2", text, flags=re.IGNORECASE)
    text = re.sub(r"\bper cent\b", "%", text, flags=re.IGNORECASE)
    if _FLAG.fullmatch(text) or re.fullmatch(r"/ ?[\d,]+", text):  # or the 100 of 5/100
        return None
    above, *below = _PER.split(text)
    # Per volume, U is an enzyme's unit and K a thousand cells.
    names = [above.upper() if above in ("", "U", "K", "k") else _factor(above, False)]
    names += [_factor(part, True) for part in below]
    return None if None in names else "/".join(map(str, names))


def _factor(text: str, is_divisor: bool) -> str | None:
    """A known unit, to a power. A divisor may be an amount of one, or a bare number."""
    if is_divisor and re.fullmatch(r"10[0,]*", text):
        return text.replace(",", "")
    found = _FACTOR.fullmatch(text)
    if not found or (found["amount"] and not is_divisor):
        return None
    name = found["name"]
    if _MEGA.fullmatch(name) or name in ("mM", "μM", "uM", "nM", "pM"):
        known: str | None = name.replace("u", "μ")
    elif name == "M":
        known = None  # a million, or molar
    else:
        name = name.lower()
        known = _UNITS.get(name) or (_UNITS.get(name.removesuffix("s")) if name[2:] else None)
    return known and f"{(found['amount'] or '').strip()}{known}{found['power'] or ''}"
