"""Problem: a utility, a prior and a likelihood, and the questions that can be put to them."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Self

import sympy as sp
from numpy.typing import ArrayLike
from sympy.logic.boolalg import Boolean

from symrob.calculus.values.region import Region
from symrob.calculus.values.scope import assumed
from symrob.calculus.values.value import Value
from symrob.decision.analyses.bayes_action import best_actions
from symrob.decision.analyses.information import probability_best, value_of_information
from symrob.decision.analyses.reweighting import reweighted
from symrob.decision.analyses.rules import RULES, CredalSet
from symrob.decision.beliefs.draws.frames import read_draws
from symrob.decision.beliefs.marginals import Inputs
from symrob.decision.neighbourhoods.priors.base import PriorClass
from symrob.decision.preference import Preference
from symrob.decision.statement import Alternative, Statement
from symrob.errors import InputError
from symrob.inputs.expressions import as_expression, unify


class Problem(Statement):
    """A Bayesian decision problem. It is immutable.

    Every symbol other than the state and the action is a parameter.

    Parameters
    ----------
    utility : expression or dict, optional
        An expression in `state` and `action`, or named alternatives, each an expression or a table
        {state: payoff}. A DataFrame or a two-dimensional array of payoffs serves too.
    prior : expression, random variable, Mixture, Distribution, dict or tuple
        A density, which need not be normalised, a distribution from `sympy.stats`, SciPy or PreliZ,
        a table or Series {state: probability}, or for several unknowns a tuple with one for each.
    likelihood : expression or dict, default 1
        The probability of the data in each state, up to a constant.
    state : Symbol or tuple of Symbols
        The unknowns. A table of named states needs none.
    action : Symbol, optional
        What is chosen, if `utility` is one expression.
    domain : pair, Interval or sequence, optional
        The state space. By default it is the closed hull of the prior's support, within the state
        symbol's assumptions. `Naturals0`, `Naturals`, `Integers` or a `Range` makes the states
        whole numbers.

    Examples
    --------
    >>> import sympy as sp, symrob as sr
    >>> theta, c = sp.symbols("theta c", real=True)
    >>> problem = sr.Problem(-((theta - c) ** 2), 1, theta**3, state=theta, action=c, domain=(0, 1))
    >>> problem.expected_utility(c).exact, problem.best()[0].exact
    (-c**2 + 8*c/5 - 2/3, 4/5)
    """

    @classmethod
    def from_draws(
        cls,
        frame: object,
        utility: str | sp.Expr | Mapping[Hashable, str | sp.Expr] | None = None,
        likelihood: str | sp.Expr = 1,
        weights: str | ArrayLike | None = None,
        *,
        action: sp.Symbol | None = None,
    ) -> Self:
        """A problem whose states are simulated rows. Thresholds perturb their distribution.

        Parameters
        ----------
        frame : DataFrame, dict, array, ArviZ or xarray object, or paths of CSV files
            One row for each draw. In a dictionary, arrays may be chains by draws.
        utility : expression, text or dict of them, optional
            In the columns' names and in parameters. A name may be written theta[1], theta.1 or in
            backticks, and a condition counts as 0 or 1. By default each column but the sampler's
            records is an alternative's utility.
        likelihood : expression or text, default 1
            For draws from a prior.
        weights : array or column name, optional
            Those of the rows, up to a constant.
        action : Symbol, optional
            What is chosen, if `utility` is one expression.
        """
        draws, utility, likelihood = read_draws(frame, utility, likelihood, weights)
        return cls(utility, draws, likelihood, action=action)

    def reweight(self, factor: str | sp.Expr | ArrayLike) -> Self:
        """The problem whose prior is this one's times a factor.

        Parameters
        ----------
        factor : expression, or for draws also text or an array
            A function of the state that is not negative. It may hold parameters, and for finitely
            many states it may be a table. Over draws, it is refused if the importance weights
            cannot be trusted.
        """
        return reweighted(self, factor)

    def expected_utility(self, alternative: Hashable) -> Value:
        """T = ∫ u l π / ∫ l π (Ruggeri et al., 2003, equation 1).

        Parameters
        ----------
        alternative : name, number or expression
            An alternative's name, or a value of the action.
        """
        return self.expected(self.alternative(alternative))

    def best(
        self, among: sp.Set | Iterable[Hashable] | None = None
    ) -> list[Hashable | Value | Region]:
        """The Bayes actions. Raises if none is best, as when the utility rises towards an open end.

        Parameters
        ----------
        among : list or SymPy set, optional
            By default every named alternative, or every value that the action may take.

        Returns
        -------
        list
            Names, members of the list, or Values within the set. Ties all stay, and a whole range
            that ties is a `Region`.
        """
        return best_actions(self, among)

    def prefer(
        self,
        chosen: Hashable,
        over: Hashable | Iterable[Hashable] | None = None,
        assuming: Boolean | None = None,
    ) -> Preference[Self]:
        """The preference for one alternative. Raises if a rival is in fact the better one.

        Parameters
        ----------
        chosen : name, number or expression
            An alternative's name, or a value of the action.
        over : one rival or a list of them, optional
            By default every other named alternative.
        assuming : condition, optional
            It narrows the parameters, as in `(0 <= a) & (a < b)`.
        """
        first = self.alternative(chosen)
        if over is None and first.action:
            raise InputError(
                "Over a continuum of actions there are rivals as close to the choice as one likes, "
                "so the threshold against all of them is 0. Name a rival with over=."
            )
        if over is None:
            over = [name for name in self.names if name != chosen]
        if isinstance(over, list | set | range) or (
            isinstance(over, tuple) and over not in self.names
        ):
            labels = list(over)
        else:
            labels = [over]
        if not labels:
            raise InputError(f"{chosen} has no rival. Add another alternative.")
        rivals, parameters = [], [*self.scope.free, *first.parameters]
        for rival in map(self.alternative, labels):
            if rival.action and (same := unify([rival.value], parameters)):
                rival = self.alternative(rival.value.xreplace(same))
            rivals.append(rival)
            parameters += rival.parameters
        return Preference(self, first, rivals, assumed(assuming, parameters))

    def value_of_information(
        self, about: Inputs | None = None, among: Iterable[Hashable] | None = None
    ) -> Value:
        """What one expects to gain by learning the truth before choosing: the EVPI or an EVPPI.

        Parameters
        ----------
        about : Symbol or name, or a tuple of them, optional
            The inputs that are learnt. By default the whole state.
        among : list, optional
            Names or values of the action. By default all that may be chosen.
        """
        return value_of_information(self, about, among)

    def probability_best(
        self, alternative: Hashable, among: Iterable[Hashable] | None = None
    ) -> Value:
        """The posterior probability that an alternative has the highest utility.

        Alternatives that tie for the highest share a state equally, so the probabilities sum to 1.

        Parameters
        ----------
        alternative : name, number or expression
            An alternative's name, or a value of the action. It need not be the Bayes action.
        among : list, optional
            Those that it is compared with. By default every named alternative.
        """
        return probability_best(self, alternative, among)

    def posterior_range(
        self, h: object, prior: PriorClass, size: sp.Expr | float
    ) -> tuple[Value, Value]:
        """The least and the greatest E[h | x] over a class of priors.

        Parameters
        ----------
        h : expression, dict or condition
            A function of the state, a table {state: value}, or an event whose probability is meant.
        prior : PriorClass
            Such as `Contamination()`.
        size : number or expression
            That of the class.
        """
        quantity = Alternative("h", self.quantity(h, "function h"))
        return CredalSet(self, prior, as_expression(size, "size")).range(quantity)

    def optimal(
        self,
        prior: PriorClass,
        size: sp.Expr | float,
        rule: str = "maximality",
        among: Iterable[Hashable] | None = None,
    ) -> list[Hashable]:
        """The alternatives that a decision rule keeps under a class of priors. Ties all stay.

        Parameters
        ----------
        prior : PriorClass
            Such as `Contamination()`.
        size : number
            That of the class.
        rule : {"maximality", "gamma_maximin", "gamma_maximax", "interval_dominance"}
        among : list, optional
            Names or values of the action. By default every named alternative.
        """
        if rule not in RULES:
            raise InputError(f"Unknown rule {rule!r}. Choose one of: {', '.join(RULES)}.")
        priors = CredalSet(self, prior, as_expression(size, "size"))
        return [option.label for option in RULES[rule](priors, self.alternatives(among))]
