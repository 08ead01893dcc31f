import type { ExactNumber } from '../domain/json.js';
import { PAUSE_OUTCOMES, RUN_STATUSES, type PauseOutcome, type RunStatus } from '../domain/vocabulary.js';
import { RunFilterQuery } from '../runs/runs.dto.js';
import { Normalize } from '../validation/check.js';
import { constraint, INTEGER, IsListOf, oneOf, Optional, orNull, TIME } from '../validation/decorators.js';
import { IsInstant } from '../validation/filters.js';
import { ApiProperty, ApiPropertyOptional } from '../validation/swagger.js';
import { zoneNamed } from './rules/calendar.js';

const GROUPINGS = ['agent_name', 'day', 'hour'] as const;

const IsTimeZone = constraint(
  'an IANA time zone, such as Europe/Paris or UTC',
  (value) => typeof value === 'string' && zoneNamed(value) !== undefined,
  { type: 'string' },
);

const CountsOf = (names: readonly string[]) =>
  ApiProperty({
    type: 'object',
    properties: Object.fromEntries(names.map((name) => [name, { type: 'integer' }])),
    required: [...names],
  });

export class StatsQuery extends RunFilterQuery {
  @Optional({
    description:
      'Runs created from this time on; 30 days before `to` by default. A date starts in `time_zone`.',
  })
  @IsInstant()
  from?: string;

  @Optional({ description: 'Runs created before this time; the end of today by default.' })
  @IsInstant()
  to?: string;

  @Optional({ description: 'Without it, all the runs are one group.', example: ['agent_name', 'day'] })
  @IsListOf(oneOf(GROUPINGS))
  group_by?: (typeof GROUPINGS)[number][];

  @Optional({ description: 'Whose days and hours are meant; UTC by default.', example: 'Europe/Paris' })
  @IsTimeZone()
  @Normalize(zoneNamed)
  time_zone?: string;
}

/** A sum of usage is exact, so it is an `ExactNumber` where a double cannot hold it. One that the view rules hide is absent. */
export class Figures {
  @ApiProperty(INTEGER) runs!: number;
  @CountsOf(RUN_STATUSES) by_status!: Record<RunStatus, number>;
  @ApiPropertyOptional({ type: Number }) input_tokens?: number | ExactNumber;
  @ApiPropertyOptional({ type: Number }) output_tokens?: number | ExactNumber;
  @ApiPropertyOptional({ type: Number }) cost_usd?: number | ExactNumber;
  /** All the pauses of those runs, of any kind. One that still waits has no outcome. */
  @ApiProperty(INTEGER) pauses!: number;
  @CountsOf(PAUSE_OUTCOMES) by_outcome!: Record<PauseOutcome, number>;
  /** Half of the answered pauses were answered within this time. Null if there are none. */
  @ApiProperty(orNull({ type: Number })) answer_p50_s!: number | null;
  @ApiProperty(orNull({ type: Number })) answer_p95_s!: number | null;
}

const DAY = { type: String, format: 'date' };

/** It has the fields that `group_by` names. */
export class StatsGroup extends Figures {
  @ApiPropertyOptional() agent_name?: string;
  @ApiPropertyOptional(DAY) day?: string;
  /** As the zone's clocks showed it, with their offset. */
  @ApiPropertyOptional(TIME) hour?: string;
}

/** A day or an hour, cut to the range. */
export class StatsPeriod {
  @ApiPropertyOptional(DAY) day?: string;
  @ApiPropertyOptional(TIME) hour?: string;
  @ApiProperty(TIME) from!: string;
  @ApiProperty(TIME) to!: string;
}

export class Stats {
  @ApiProperty(TIME) from!: string;
  @ApiProperty(TIME) to!: string;
  @ApiProperty() time_zone!: string;
  /** The groups that have runs, by time and then by agent. Without `group_by` there is always one. */
  @ApiProperty({ type: [StatsGroup] }) items!: StatsGroup[];
  @ApiProperty({ type: Figures }) total!: Figures;
  /** Every day or hour of the range, with runs or not. Empty unless it is grouped by time. */
  @ApiProperty({ type: [StatsPeriod] }) periods!: StatsPeriod[];
}
