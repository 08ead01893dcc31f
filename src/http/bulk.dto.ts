import { ApiProperty, ApiPropertyOptional } from '../validation/swagger.js';
import { Problem } from './problem.dto.js';

/** What an entry's own route would have answered. With neither field, there is nothing yet: ask again. */
export interface BulkResult<Answer> {
  answer?: Answer;
  problem?: Problem;
}

export interface BulkResults<Answer> {
  /** One for each entry, in their order. */
  results: BulkResult<Answer>[];
}

/** The class that documents `BulkResults` of these answers. */
export function resultsOf(answer: new () => object): new () => object {
  class Entry {
    @ApiPropertyOptional({ type: answer }) answer?: object;
    @ApiPropertyOptional({ type: Problem }) problem?: Problem;
  }
  Object.defineProperty(Entry, 'name', { value: `${answer.name}OrProblem` });
  class Results {
    @ApiProperty({ type: [Entry] }) results!: object[];
  }
  return Object.defineProperty(Results, 'name', { value: `Bulk${answer.name}` });
}
