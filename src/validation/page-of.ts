import { orNull } from './decorators.js';
import { ApiProperty } from './swagger.js';

/** The class that documents a `Page` of these items. */
export function pageOf(item: new () => object): new () => object {
  class ItemPage {
    @ApiProperty({ type: [item] }) items!: object[];
    @ApiProperty(orNull()) next_cursor!: unknown;
  }
  return Object.defineProperty(ItemPage, 'name', { value: `${item.name}Page` });
}
