/** The audit trail across runs. */
import { InvalidArgumentError } from '../domain/errors.js';
import type { PauseKind } from '../domain/pause-kinds.js';
import { PAUSE_KINDS, PAUSE_OUTCOMES, type PauseOutcome } from '../domain/vocabulary.js';
import { Normalize } from '../validation/check.js';
import { ID, IsName, IsOneOf, Optional, orNull } from '../validation/decorators.js';
import { IsInstant, toIso } from '../validation/filters.js';
import type { PageQuery } from '../validation/paging.dto.js';
import { ApiProperty } from '../validation/swagger.js';
import { AuditedPause, PausesQuery } from './pauses.dto.js';

export class AuditEntry extends AuditedPause {
  @ApiProperty(ID) run_id!: string;
  @ApiProperty(orNull()) tenant_id!: string | null;
  @ApiProperty() agent_name!: string;
}

export class AuditQuery extends PausesQuery {
  @Optional({
    description:
      'The subject of anyone who answered or cancelled it, alone or as one of several, or whose rejection stands.',
  })
  @IsName()
  answered_by?: string;

  @Optional() @IsOneOf(PAUSE_OUTCOMES) outcome?: PauseOutcome;
  @Optional() @IsOneOf(PAUSE_KINDS) kind?: PauseKind;
  @Optional() @IsName() agent_name?: string;
  @Optional({ description: 'The name of any of its calls.' }) @IsName() tool?: string;

  @Optional({ description: 'It ended after this time. A date alone is midnight in UTC.' })
  @IsInstant()
  @Normalize(toIso)
  answered_after?: string;

  @Optional({ description: 'It ended before this time. A date alone is midnight in UTC.' })
  @IsInstant()
  @Normalize(toIso)
  answered_before?: string;

  @Optional({ description: "Narrows the caller's tenant scope; it never widens it." })
  @IsName()
  tenant_id?: string;

  static verify({ answered_after, answered_before }: AuditQuery): void {
    if (answered_after && answered_before && answered_after >= answered_before)
      throw new InvalidArgumentError('answered_after must be earlier than answered_before.');
  }
}

/** An export holds every match, so it has no pages. */
export type ExportQuery = Omit<AuditQuery, keyof PageQuery>;

export class AuditRouteQuery extends AuditQuery {
  @Optional({ description: '`csv` sends every match as a file, and takes neither `cursor` nor `limit`.' })
  @IsOneOf(['json', 'csv'])
  format?: 'json' | 'csv';
}
