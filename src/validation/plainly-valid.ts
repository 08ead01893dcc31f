import { getMetadataStorage, ValidationTypes, type MetadataStorage } from 'class-validator';

type Fields = Record<string, unknown>;
type Test = (fields: Fields) => boolean;
type Rule = ReturnType<MetadataStorage['getTargetValidationMetadatas']>[number];

const tests = new WeakMap<object, Test[]>();

/**
 * True only if `validateSync` would find nothing. That looks through every validated class in the process for each
 * object, an application's too, so here a class's constraints are gathered once, and it is left to word refusals.
 */
export function isPlainlyValid(instance: object): boolean {
  const dto = instance.constructor;
  const ofFields = tests.getOrInsertComputed(dto, () => {
    const rules = getMetadataStorage().getTargetValidationMetadatas(dto, '', false, false);
    return [...Map.groupBy(rules, (rule) => rule.propertyName)].map(([field, own]) => fieldTest(field, own));
  });
  return ofFields.every((test) => test(instance as Fields));
}

function fieldTest(field: string, rules: Rule[]): Test {
  const isCondition = (rule: Rule) => rule.type === ValidationTypes.CONDITIONAL_VALIDATION;
  const conditions = rules
    .filter(isCondition)
    .map((rule) => rule.constraints[0] as (fields: Fields, value: unknown) => boolean);
  const constraints = rules.filter((rule) => !isCondition(rule)).map(constraintTest);
  return (fields) =>
    conditions.some((applies) => !applies(fields, fields[field])) ||
    constraints.every((test) => test(fields));
}

function constraintTest({ constraintCls, constraints, each, propertyName: property }: Rule): Test {
  const validator = getMetadataStorage().getTargetValidatorConstraints(constraintCls)[0]?.instance;
  return (object) => {
    const value = object[property];
    const context = { targetName: '', property, object, value, constraints };
    const holds = (item: unknown) => validator?.validate(item, context) === true;
    return each ? Array.isArray(value) && value.every(holds) : holds(value);
  };
}
