/**
 * Checks a value against a schema. No validator does this for us, as none can leave a part of the value out, treat a
 * keyword as undecided, stop at a limit on its work, or read a number that a double cannot hold.
 */
import type { Json, JsonObject } from '../../domain/json.js';
import type { Lock } from '../rules/edits.js';
import type { Budget } from './budget.js';
import { checkFormat, type Strictness } from './formats.js';
import type { Rules, Schema } from './read-schema.js';
import { checkCount, checkLength, checkNumber, checkType, wrongType } from './scalars.js';
import { fingerprint, typeOf } from './values.js';
import { every, isMisfit, Place, type Misfit, type Verdict } from './verdict.js';

interface Options {
  budget: Budget;
  formats: Strictness;
  lock?: Lock;
}

/** The first misfit that is certain, whatever the locked values are and the keywords that are not enforced would say. */
export function findMisfit(
  schema: Schema,
  value: Json,
  { budget, formats, lock }: Options,
): Misfit | undefined {
  const verdict = new Evaluation(budget, formats).check(schema, new Place(value, lock));
  return isMisfit(verdict) ? verdict : undefined;
}

const all = (...checks: (() => Verdict)[]) => every(checks, (check) => check());

class Evaluation {
  private readonly listed = new Map<Json[], Set<string>>();

  constructor(
    private readonly budget: Budget,
    private readonly formats: Strictness,
  ) {}

  check(schema: Schema | undefined, place: Place): Verdict {
    return this.budget.descend(() => {
      if (schema === undefined || schema === true) return 'fits';
      if (place.lock === 'whole') return 'unknown';
      if (schema === false) return { place, fault: 'is not allowed' };
      return all(
        () => checkType(schema, place, this.budget),
        () => this.checkListed(schema.const, place),
        () => this.checkListed(schema.enum, place),
        () => this.checkContent(schema, place),
        () => this.checkRef(schema.ref, place),
        () => every(schema.allOf ?? [], (one) => this.check(one, place)),
        () => this.checkAnyOf(schema.anyOf, place),
        () => this.checkOneOf(schema.oneOf, place),
        () => this.checkNot(schema.not, place),
        () => this.checkCondition(schema, place),
        () => (schema.unenforced?.includes(typeOf(place.value)) ? 'unknown' : 'fits'),
      );
    });
  }

  private checkListed(values: Json[] | undefined, place: Place): Verdict {
    if (!values) return 'fits';
    if (place.lock) return 'unknown';
    const listed = this.listed.getOrInsertComputed(
      values,
      () => new Set(values.map((one) => fingerprint(one, this.budget))),
    );
    return listed.has(fingerprint(place.value, this.budget)) ? 'fits' : unlisted(place);
  }

  private checkContent(rules: Rules, place: Place): Verdict {
    switch (typeOf(place.value)) {
      case 'number':
        return checkNumber(rules, place, this.budget);
      case 'string':
        return all(
          () => checkLength(rules, place, this.budget),
          () => (rules.format ? checkFormat(rules.format, place, this.formats, this.budget) : 'fits'),
        );
      case 'array':
        return this.checkList(rules, place, place.value as Json[]);
      case 'object':
        return this.checkObject(rules, place, place.value as JsonObject);
      case 'boolean':
      case 'null':
        return 'fits';
    }
  }

  private checkList(rules: Rules, place: Place, list: Json[]): Verdict {
    const { prefixItems, items, minItems, maxItems, uniqueItems } = rules;
    return all(
      () =>
        prefixItems || items !== undefined
          ? every(list.keys(), (at) => this.check(prefixItems?.[at] ?? items, place.part(String(at))))
          : 'fits',
      // The real list or object may have parts that the approver is not shown, and lack some that they are.
      () => (place.lock ? 'unknown' : checkCount(place, list.length, 'item', minItems, maxItems)),
      () => {
        if (!uniqueItems || place.lock) return 'fits';
        const sorted = list.map((item) => fingerprint(item, this.budget)).sort();
        return sorted.some((one, at) => one === sorted[at + 1])
          ? { place, fault: 'must not repeat an item' }
          : 'fits';
      },
    );
  }

  private checkObject(rules: Rules, place: Place, object: JsonObject): Verdict {
    const { properties, additionalProperties, propertyNames, required = [] } = rules;
    const keys = Object.keys(object).filter((key) => object[key] !== undefined);
    for (const key of [...keys, ...required]) this.budget.spendOn(key);
    const isTag = (key: string) => {
      const schema = properties?.get(key);
      return typeof schema === 'object' && (schema.const ?? schema.enum)?.length === 1;
    };
    return all(
      // Tags come first, so that the wrong branches of a union fail on theirs.
      () =>
        every([...keys.filter(isTag), ...keys.filter((key) => !isTag(key))], (key) =>
          this.check(properties?.get(key) ?? additionalProperties, place.part(key)),
        ),
      () =>
        every(required, (key) => {
          const part = place.part(key);
          return part.lock === 'whole' || part.value !== undefined
            ? 'fits'
            : { place: part, fault: 'is required' };
        }),
      () =>
        every(propertyNames === undefined ? [] : keys, (key) => {
          const verdict = this.check(propertyNames, new Place(key, place.part(key).lock && 'whole'));
          return isMisfit(verdict) ? { place: place.part(key), fault: 'is not allowed' } : verdict;
        }),
      () =>
        place.lock
          ? 'unknown'
          : checkCount(place, keys.length, 'field', rules.minProperties, rules.maxProperties),
    );
  }

  private checkRef(target: Schema | undefined, place: Place): Verdict {
    if (target === undefined) return 'fits';
    const verdicts = (place.verdicts ??= new Map<Schema, Verdict>());
    if (!verdicts.has(target)) {
      // Set first, so that a reference which leads back to itself ends as `unknown`.
      verdicts.set(target, 'unknown');
      verdicts.set(target, this.check(target, place));
    }
    return verdicts.get(target) as Verdict;
  }

  private checkAnyOf(branches: Schema[] | undefined, place: Place): Verdict {
    if (!branches) return 'fits';
    const verdicts: Verdict[] = [];
    for (const branch of branches) {
      const verdict = this.check(branch, place);
      if (verdict === 'fits') return verdict;
      verdicts.push(verdict);
    }
    return verdicts.every(isMisfit) ? likeliest(verdicts, place) : 'unknown';
  }

  private checkOneOf(branches: Schema[] | undefined, place: Place): Verdict {
    if (!branches) return 'fits';
    const verdicts = branches.map((branch) => this.check(branch, place));
    if (verdicts.every(isMisfit)) return likeliest(verdicts, place);
    if (verdicts.filter((verdict) => verdict === 'fits').length > 1)
      return { place, fault: 'must fit only one of the forms that the schema allows' };
    return verdicts.includes('unknown') ? 'unknown' : 'fits';
  }

  private checkNot(schema: Schema | undefined, place: Place): Verdict {
    if (schema === undefined) return 'fits';
    const verdict = this.check(schema, place);
    if (verdict === 'fits') return { place, fault: 'is something that the schema rules out' };
    return verdict === 'unknown' ? verdict : 'fits';
  }

  private checkCondition(rules: Rules, place: Place): Verdict {
    if (rules.if === undefined) return 'fits';
    const verdict = this.check(rules.if, place);
    return verdict === 'unknown' ? verdict : this.check(verdict === 'fits' ? rules.then : rules.else, place);
  }
}

function unlisted(place: Place): Misfit {
  return { place, unlisted: true, fault: 'must be one of the values that the schema lists' };
}

/** Of a union that no branch fits: the misfit in the branch that was meant, if the value's type or tag tells which. */
function likeliest(misfits: Misfit[], place: Place): Misfit {
  const ofType = misfits.filter((misfit) => !(misfit.types && misfit.place === place));
  if (misfits.length > 0 && ofType.length === 0)
    return wrongType(place, [...new Set(misfits.flatMap(({ types = [] }) => types))]);
  const tagged = ofType.filter(
    (misfit) => !(misfit.unlisted && [misfit.place, misfit.place.holder].includes(place)),
  );
  const [first, ...others] = tagged.length > 0 ? tagged : ofType;
  return first && others.every((other) => other.place === first.place && other.fault === first.fault)
    ? first
    : { place, fault: 'must fit one of the forms that the schema allows' };
}
